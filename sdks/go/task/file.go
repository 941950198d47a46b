package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"taskcoordinator/internal/session"
	"taskcoordinator/internal/value"
)

const unknownMediaType = "application/octet-stream"

// A FileOf is a file that passes between tasks, alone or anywhere in a value. Its bytes never become JSON.
// M declares what the file holds, so that the coordinator can check its edges:
//
//	type csv struct{}
//
//	func (csv) MediaType() string { return "text/csv" }
//
//	func export(ctx context.Context, _ struct{}) (task.FileOf[csv], error)
//
// A handler must not change a file that it is given. One that it sends is copied, unless it lies
// in [FileFolder] or was given to it.
type FileOf[M Media] struct {
	Path string
	// MediaType may be left empty in a file that is sent. It is then the one that M declares.
	MediaType string
}

// Media is the type argument of [FileOf]. Its method is called on the zero value.
type Media interface {
	MediaType() string
}

// A File may hold anything.
type File = FileOf[anyMedia]

// An ArrowFile holds a table in Arrow's IPC file format, which is how Python sends and takes a data frame.
type ArrowFile = FileOf[arrowMedia]

// A TableOf is an [ArrowFile] with a column for each exported field of the struct Row. The coordinator compares the
// columns on each edge, and with each file.
//
//	type reading struct {
//		Meter     string    `column:"meter"`
//		Day       time.Time `column:"day,date"`
//		WattHours *int64    `column:"watt_hours"`
//	}
//
// A pointer allows nulls. The tag gives the name, and then the type if the field's own does not say it.
type TableOf[Row any] = FileOf[rows[Row]]

type rows[Row any] struct{ arrowMedia }

func (rows[Row]) row() reflect.Type { return reflect.TypeFor[Row]() }

type anyMedia struct{}

func (anyMedia) MediaType() string { return "" }

type arrowMedia struct{}

func (arrowMedia) MediaType() string { return "application/vnd.apache.arrow.file" }

// FileFolder returns the try's own folder. A file that is written there can be sent without a copy.
func FileFolder(ctx context.Context) (string, error) {
	s, err := session.Of(ctx)
	if err != nil {
		return "", err
	}
	return s.Files.Folder()
}

type fileReference struct {
	Path      string `json:"$file"`
	MediaType string `json:"media_type"`
}

// DeclaredMediaType returns the media type that M declares, or "" for a [File].
func (FileOf[M]) DeclaredMediaType() string {
	return (*new(M)).MediaType()
}

// DeclaredRow returns the type argument of a [TableOf], or nil for any other file.
func (FileOf[M]) DeclaredRow() reflect.Type {
	if table, ok := any(*new(M)).(interface{ row() reflect.Type }); ok {
		return table.row()
	}
	return nil
}

// MarshalJSON writes a reference to the file.
func (f FileOf[M]) MarshalJSON() ([]byte, error) {
	reference, err := f.reference()
	if err != nil {
		return nil, err
	}
	return json.Marshal(reference)
}

// UnmarshalJSON reads a reference to a file.
func (f *FileOf[M]) UnmarshalJSON(text []byte) error {
	var reference fileReference
	if json.Unmarshal(text, &reference) != nil || reference.Path == "" || reference.MediaType == "" {
		return errors.New("expected a file")
	}
	*f = FileOf[M](reference)
	_, err := f.reference()
	return err
}

func (f FileOf[M]) reference() (fileReference, error) {
	declared := f.DeclaredMediaType()
	actual := cmp.Or(f.MediaType, declared)
	if actual == "" || strings.Contains(actual, "*") {
		actual = unknownMediaType
	}
	if f.Path == "" {
		return fileReference{}, errors.New("the file has no path")
	}
	if !mediaTypeFits(actual, declared) {
		return fileReference{}, fmt.Errorf("expected a file of type %s, got %s", declared, actual)
	}
	return fileReference{f.Path, actual}, nil
}

func mediaTypeFits(actual, declared string) bool {
	actual, declared = essence(actual), essence(declared)
	if declared == "" || declared == "*/*" || declared == unknownMediaType || actual == unknownMediaType {
		return true
	}
	family, isRange := strings.CutSuffix(declared, "*")
	return actual == declared || isRange && strings.HasPrefix(actual, family)
}

// essence is a media type in lower case, without its parameters.
func essence(mediaType string) string {
	name, _, _ := strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// anyFile is what every FileOf has in common.
type anyFile interface {
	reference() (fileReference, error)
}

// encode returns the JSON text of a result or an XCom, and puts its files where the coordinator accepts them.
func encode(s *session.Session, v any) ([]byte, error) {
	return value.Encode(v, s.MaxValueBytes, json.MarshalToFunc(func(tokens *jsontext.Encoder, file anyFile) error {
		reference, err := file.reference()
		if err != nil {
			return err
		}
		if reference.Path, err = s.Files.Keep(reference.Path); err != nil {
			return err
		}
		return json.MarshalEncode(tokens, reference)
	}))
}
