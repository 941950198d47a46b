// Package value carries Go values to and from JSON, and describes them with JSON Schema.
package value

import (
	"encoding"
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
)

// A Direction says which way a value travels. One type can accept more than it ever sends.
type Direction int

const (
	Incoming Direction = iota
	Outgoing
)

const (
	definitionPrefix = "#/$defs/"
	// decimalFormat marks a number that keeps all its digits.
	decimalFormat = "decimal"
)

// A File is a type that crosses as a reference to a file.
type File interface {
	DeclaredMediaType() string
	// DeclaredRow is nil unless the file is a table whose columns are declared.
	DeclaredRow() reflect.Type
}

// SchemaOf describes what [Decode] accepts for a type, or what [Encode] sends.
func SchemaOf(t reflect.Type, direction Direction) (*jsonschema.Schema, error) {
	d := newDescriber(direction)
	return d.standalone(d.describe(t))
}

// Schema describes what [Field.Decode] accepts.
func (f Field) Schema() (*jsonschema.Schema, error) {
	d := newDescriber(Incoming)
	return d.standalone(d.field(f))
}

// A describer walks containers itself and leaves scalars to jsonschema.ForType, which would
// refuse recursive types, close records, call every slice nullable and ignore marshalling methods.
type describer struct {
	direction   Direction
	open        map[reflect.Type]bool
	recursive   map[reflect.Type]string
	definitions map[string]*jsonschema.Schema
}

func newDescriber(direction Direction) *describer {
	return &describer{direction, map[reflect.Type]bool{}, map[reflect.Type]string{}, map[string]*jsonschema.Schema{}}
}

func (d *describer) standalone(schema *jsonschema.Schema, err error) (*jsonschema.Schema, error) {
	if err == nil && len(d.definitions) > 0 {
		schema.Defs = d.definitions
	}
	return schema, err
}

func (d *describer) describe(t reflect.Type) (*jsonschema.Schema, error) {
	if _, known := d.recursive[t]; known {
		return &jsonschema.Schema{Ref: definitionPrefix + d.recursive[t]}, nil
	}
	if d.open[t] {
		// The number keeps apart types of one name from different packages.
		name, _, _ := strings.Cut(t.Name(), "[")
		d.recursive[t] = fmt.Sprintf("%s%d", name, len(d.recursive)+1)
		return d.describe(t)
	}
	d.open[t] = t.Name() != ""
	defer delete(d.open, t)
	schema, err := d.byKind(t)
	if name, ok := d.recursive[t]; ok && err == nil {
		d.definitions[name] = schema.CloneSchemas()
	}
	return schema, err
}

func (d *describer) byKind(t reflect.Type) (*jsonschema.Schema, error) {
	if err := checkEmbeddedMethod(t, d.direction); err != nil {
		return nil, err
	}
	switch {
	case implements(t, reflect.TypeFor[File]()):
		return describeFile(reflect.New(t).Interface().(File))
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}, nil
	case t == reflect.TypeFor[time.Duration]():
		return nil, fmt.Errorf("%v has no unit in JSON: use a number of seconds", t)
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}, nil
	case t == reflect.TypeFor[stdjson.Number]():
		return &jsonschema.Schema{Type: "number", Format: decimalFormat}, nil
	case customJSON(t, d.direction):
		return &jsonschema.Schema{}, nil
	case customText(t, d.direction):
		return &jsonschema.Schema{Type: "string"}, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return d.pointer(t)
	case reflect.Slice, reflect.Array:
		return d.list(t)
	case reflect.Map:
		return d.mapping(t)
	case reflect.Struct:
		return d.record(t)
	case reflect.Interface:
		if d.direction == Incoming && t.NumMethod() > 0 {
			return nil, fmt.Errorf("JSON cannot say which type implements %v", t)
		}
	}
	schema, err := jsonschema.ForType(t, nil)
	if err != nil {
		return nil, fmt.Errorf("JSON cannot hold a %v", t)
	}
	return schema, nil
}

func describeFile(file File) (*jsonschema.Schema, error) {
	schema := &jsonschema.Schema{Type: "object", Format: "file", ContentMediaType: file.DeclaredMediaType()}
	if file.DeclaredRow() == nil {
		return schema, nil
	}
	columns, err := columnsOf(file.DeclaredRow())
	schema.Extra = map[string]any{"x-columns": columns}
	return schema, err
}

func (d *describer) pointer(t reflect.Type) (*jsonschema.Schema, error) {
	if t.Elem().Kind() == reflect.Pointer {
		return nil, fmt.Errorf("JSON has only one null, so it cannot hold a %v", t)
	}
	schema, err := d.describe(t.Elem())
	if err != nil {
		return nil, err
	}
	return nullable(schema), nil
}

func (d *describer) list(t reflect.Type) (*jsonschema.Schema, error) {
	if t.Elem() == reflect.TypeFor[byte]() {
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}, nil
	}
	items, err := d.describe(t.Elem())
	schema := &jsonschema.Schema{Type: "array", Items: items}
	if t.Kind() == reflect.Array {
		schema.MinItems, schema.MaxItems = new(t.Len()), new(t.Len())
	}
	return schema, err
}

func (d *describer) mapping(t reflect.Type) (*jsonschema.Schema, error) {
	key, err := d.describe(t.Key())
	if err != nil || key.Type != "string" && key.Type != "integer" {
		return nil, fmt.Errorf("JSON cannot have a %v as a key", t.Key())
	}
	values, err := d.describe(t.Elem())
	schema := &jsonschema.Schema{Type: "object", AdditionalProperties: values}
	if key.Type == "integer" {
		schema.PropertyNames = &jsonschema.Schema{Pattern: "^-?(0|[1-9][0-9]*)$"}
	}
	return schema, err
}

func (d *describer) record(t reflect.Type) (*jsonschema.Schema, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, err
	}
	schema := &jsonschema.Schema{Type: "object", Title: t.Name(), Properties: map[string]*jsonschema.Schema{}}
	for _, field := range fields {
		member, err := d.field(field)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		if field.rest {
			schema.AdditionalProperties = member
			continue
		}
		schema.Properties[field.Name] = member
		schema.PropertyOrder = append(schema.PropertyOrder, field.Name)
		if !field.Optional {
			schema.Required = append(schema.Required, field.Name)
		}
	}
	return schema, nil
}

func (d *describer) field(f Field) (*jsonschema.Schema, error) {
	t := f.typ
	if t.Kind() == reflect.Pointer && f.omitted && d.direction == Outgoing {
		t = t.Elem() // nil is left out, so null is never sent
	}
	switch {
	case !f.quoted, customJSON(t, d.direction):
		return d.describe(t)
	case t.Kind() == reflect.Pointer:
		return d.describe(reflect.TypeFor[*string]())
	default:
		return d.describe(reflect.TypeFor[string]())
	}
}

func nullable(schema *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case schema.Ref != "":
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	case schema.Type != "":
		schema.Type, schema.Types = "", []string{schema.Type, "null"}
	}
	return schema
}

func customJSON(t reflect.Type, direction Direction) bool {
	if direction == Incoming {
		return implements(t, reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom]())
	}
	return implements(t, reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo]())
}

func customText(t reflect.Type, direction Direction) bool {
	if direction == Incoming {
		return implements(t, reflect.TypeFor[encoding.TextUnmarshaler]())
	}
	return implements(t, reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender]())
}

func implements(t reflect.Type, interfaces ...reflect.Type) bool {
	return slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements)
}
