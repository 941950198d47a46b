package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Files knows which files a try may pass on: those in its folder, and those that it was given.
type Files struct {
	folder string
	given  sync.Map
}

// NewFiles takes the try's folder, which is empty if files cannot be passed on.
func NewFiles(folder string) *Files {
	return &Files{folder: folder}
}

// Folder makes the try's folder, and returns its path.
func (f *Files) Folder() (string, error) {
	if f.folder == "" {
		return "", errors.New("files cannot be passed on, because the coordinator has no place to keep them")
	}
	return f.folder, os.MkdirAll(f.folder, 0o777)
}

// NoteGiven remembers the files in an argument or a reply.
func (f *Files) NoteGiven(text []byte) {
	if !bytes.Contains(text, []byte(`"$file"`)) {
		return
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text))
	previous := ""
	for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
		if previous == "$file" {
			f.given.Store(token.String(), true)
		}
		previous = token.String()
	}
}

// Keep returns a path by which the coordinator accepts the file, copying it if need be.
func (f *Files) Keep(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	if _, ok := f.given.Load(path); ok {
		return path, nil
	}
	folder, err := f.Folder()
	if err != nil {
		return "", err
	}
	if inside, ok := within(folder, path); ok {
		return inside, nil
	}
	return copyInto(folder, path)
}

// within looks through links, and accepts none that would change the file's name.
func within(folder, path string) (string, bool) {
	relative, err := filepath.Rel(realPath(folder), realPath(path))
	inside := err == nil && filepath.IsLocal(relative) && filepath.Base(relative) == filepath.Base(path)
	return filepath.Join(folder, relative), inside
}

// realPath is empty for a path that leads nowhere.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// copyInto gives each copy a folder of its own, since two files may have one name.
func copyInto(folder, path string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	own, err := os.MkdirTemp(folder, "copy-")
	if err != nil {
		return "", err
	}
	target, err := os.Create(filepath.Join(own, filepath.Base(path)))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(target, source)
	return target.Name(), errors.Join(err, target.Close())
}
