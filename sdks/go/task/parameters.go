package task

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"taskcoordinator/internal/value"
)

type parameter struct {
	value.Field
	schema     *jsonschema.Schema
	schemaText []byte
	fallback   []byte // the default's JSON text, or nil
}

func (p parameter) required() bool {
	return !p.Optional && p.fallback == nil
}

func parametersOf(args reflect.Type) ([]parameter, error) {
	if args.Kind() != reflect.Struct {
		return nil, fmt.Errorf("arguments bind by name, so it must take a struct, not %v", args)
	}
	fields, err := value.Fields(args)
	if err != nil {
		return nil, err
	}
	parameters := make([]parameter, len(fields))
	for i, field := range fields {
		if parameters[i], err = newParameter(field, args); err != nil {
			return nil, fmt.Errorf("parameter %q: %w", field.Name, err)
		}
	}
	return parameters, nil
}

func newParameter(field value.Field, args reflect.Type) (p parameter, err error) {
	p.Field = field
	if p.schema, err = field.Schema(); err != nil {
		return p, err
	}
	if p.schemaText, err = schemaText(p.schema); err != nil {
		return p, err
	}
	tag, ok := field.Tag.Lookup("default")
	if !ok {
		return p, nil
	}
	p.fallback = []byte(tag)
	if p.schema.Type == "string" || slices.Contains(p.schema.Types, "string") && tag != "null" {
		p.fallback, err = value.Encode(tag, 0)
	}
	if err == nil {
		err = field.Decode(p.fallback, p.schema, reflect.New(args).Interface())
	}
	if err != nil {
		return p, fmt.Errorf("its default: %w", err)
	}
	return p, nil
}

// A bindingError lists every refused argument of a try.
type bindingError struct {
	names    []string
	problems []string
}

func (e *bindingError) Error() string {
	return strings.Join(e.problems, "\n")
}

func (e *bindingError) add(name string, problem error) {
	e.names = append(e.names, name)
	e.problems = append(e.problems, fmt.Sprintf("argument %q: %v", name, problem))
}

// bind fills the struct that args points to.
func bind(parameters []parameter, arguments map[string][]byte, args any) error {
	var refused bindingError
	for _, p := range parameters {
		text, given := arguments[p.Name]
		if !given {
			text = p.fallback
		}
		if given || text != nil {
			if err := p.Decode(text, p.schema, args); err != nil {
				refused.add(p.Name, err)
			}
		} else if p.required() {
			refused.add(p.Name, errors.New("required, but not given"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !slices.ContainsFunc(parameters, func(p parameter) bool { return p.Name == name }) {
			refused.add(name, errors.New("the handler has no such parameter"))
		}
	}
	if len(refused.names) > 0 {
		return &refused
	}
	return nil
}
