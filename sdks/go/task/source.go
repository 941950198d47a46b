package task

import (
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"taskcoordinator/internal/protocol"
)

// A source is where a handler is written.
type source struct {
	function string
	file     string
	line     int
	isNil    bool
}

// locate finds where fn is written. A method value has no source of its own,
// so it is placed at the call of Handle.
func locate(fn any) source {
	const callerOfHandle = 2
	found := source{function: "nil", isNil: reflect.ValueOf(fn).IsNil()}
	_, found.file, found.line, _ = runtime.Caller(callerOfHandle)
	if function := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()); function != nil {
		name := function.Name()[strings.LastIndex(function.Name(), "/")+1:]
		found.function = strings.TrimSuffix(strings.TrimPrefix(name, "main."), "-fm")
		if file, line := function.FileLine(function.Entry()); strings.HasSuffix(file, ".go") {
			found.file, found.line = file, line
		}
	}
	return found
}

func (s source) location() *protocol.Location {
	return &protocol.Location{File: validText(s.file), Line: uint32(s.line)}
}

// documentation returns the comment above the function, or "" if the source was not shipped.
func (s source) documentation() string {
	text, _ := os.ReadFile(s.file)
	lines := strings.Split(string(text), "\n")
	if s.line < 1 || s.line > len(lines) {
		return ""
	}
	// A function with no stack frame is located at its first statement.
	start := s.line - 1
	name := s.function[strings.LastIndex(s.function, ".")+1:]
	for i, line := range slices.Backward(lines[:s.line]) {
		if strings.HasPrefix(line, "func "+name+"(") {
			start = i
			break
		}
	}
	var comment []string
	for _, line := range slices.Backward(lines[:start]) {
		words, ok := strings.CutPrefix(strings.TrimSpace(line), "//")
		if !ok {
			break
		}
		if words == "" || words[0] == ' ' || words[0] == '\t' { // and not a directive such as //go:noinline
			comment = slices.Insert(comment, 0, strings.TrimPrefix(words, " "))
		}
	}
	return validText(strings.TrimSpace(strings.Join(comment, "\n")))
}
