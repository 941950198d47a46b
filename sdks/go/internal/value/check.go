package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// check refuses what the json package lets through: null where the type has no nil, absent fields,
// and rounded integers. It reads tokens, where a general validator would first build the whole
// value as floats. It understands only the schemas that this package writes.
func check(text []byte, schema *jsonschema.Schema) error {
	c := checker{jsontext.NewDecoder(bytes.NewBuffer(text)), schema.Defs}
	if err := c.value(schema); err != nil {
		return err
	}
	if _, err := c.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("not JSON: more text follows the value")
	}
	return nil
}

type checker struct {
	tokens      *jsontext.Decoder
	definitions map[string]*jsonschema.Schema
}

func (c checker) value(schema *jsonschema.Schema) error {
	kind := c.tokens.PeekKind()
	if len(schema.AnyOf) > 0 && kind != 'n' {
		schema = schema.AnyOf[0]
	}
	if schema.Ref != "" {
		schema = c.definitions[strings.TrimPrefix(schema.Ref, definitionPrefix)]
	}
	wanted := schema.Types
	if schema.Type != "" {
		wanted = []string{schema.Type}
	}
	switch {
	case kind == '{' && slices.Contains(wanted, "object"):
		return c.object(schema)
	case kind == '[' && slices.Contains(wanted, "array"):
		return c.array(schema)
	}
	text, err := c.tokens.ReadValue()
	if err != nil {
		return explain(err, "")
	}
	found := typeOf(text)
	if len(wanted) == 0 || slices.Contains(wanted, found) {
		return nil
	}
	if found == "integer" && slices.Contains(wanted, "number") {
		if schema.Format == decimalFormat || fitsFloat(text) {
			return nil
		}
		return at(c.tokens.StackPointer(), errors.New("this integer would be rounded as a float: declare it as an integer"))
	}
	// Only the type is named, because the value may be a secret.
	return at(c.tokens.StackPointer(), fmt.Errorf("expected %s, got %s", strings.Join(wanted, " or "), found))
}

func (c checker) object(schema *jsonschema.Schema) error {
	if err := c.delimiter(); err != nil {
		return err
	}
	missing := slices.Clone(schema.Required)
	for c.tokens.PeekKind() != '}' {
		token, err := c.tokens.ReadToken()
		if err != nil {
			return explain(err, "")
		}
		name := token.String()
		missing = slices.DeleteFunc(missing, func(required string) bool { return required == name })
		member := schema.Properties[name]
		if member == nil {
			member = schema.AdditionalProperties
		}
		if member == nil {
			member = anything
		}
		if err := c.value(member); err != nil {
			return err
		}
	}
	if err := c.delimiter(); err != nil {
		return err
	}
	if len(missing) > 0 {
		return at(c.tokens.StackPointer(), fmt.Errorf("missing field %q", missing[0]))
	}
	return nil
}

func (c checker) array(schema *jsonschema.Schema) error {
	if err := c.delimiter(); err != nil {
		return err
	}
	for c.tokens.PeekKind() != ']' {
		if err := c.value(schema.Items); err != nil {
			return err
		}
	}
	return c.delimiter()
}

func (c checker) delimiter() error {
	_, err := c.tokens.ReadToken()
	return explain(err, "")
}

// fitsFloat tells whether an integer is a float64 exactly, or is how one is written: its shortest digits, then zeros.
func fitsFloat(integer []byte) bool {
	const alwaysExact = 15 // digits
	if len(integer) <= alwaysExact {
		return true
	}
	text := string(integer)
	number, err := strconv.ParseFloat(text, 64)
	return err == nil && (strconv.FormatFloat(number, 'f', 0, 64) == text || strconv.FormatFloat(number, 'f', -1, 64) == text)
}

var anything = &jsonschema.Schema{}

func typeOf(text jsontext.Value) string {
	switch text.Kind() {
	case 'n':
		return "null"
	case 't', 'f':
		return "boolean"
	case '"':
		return "string"
	case '[':
		return "array"
	case '{':
		return "object"
	}
	if bytes.ContainsAny(text, ".eE") {
		return "number"
	}
	return "integer"
}
