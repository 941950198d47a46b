package value

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Field is a struct's field as JSON sees it.
type Field struct {
	Name string
	// Optional is true if the field may be absent from the JSON object.
	Optional bool
	Tag      reflect.StructTag

	typ     reflect.Type
	omitted bool // when it is nil or otherwise empty
	quoted  bool // a number sent in a string
	depth   int  // of embedding
	tagged  bool // named by its tag
	rest    bool // a map that takes the members which no other field names
}

// Fields lists a struct's fields in the order of declaration, with those of embedded structs.
func Fields(t reflect.Type) ([]Field, error) {
	if decodesItself(t) {
		return nil, fmt.Errorf("%v decodes itself, so its fields are unknown", t)
	}
	fields, err := fieldsOf(t)
	return slices.DeleteFunc(fields, func(field Field) bool { return field.rest }), err
}

func decodesItself(t reflect.Type) bool {
	return customJSON(t, Incoming) || customText(t, Incoming)
}

func fieldsOf(t reflect.Type) ([]Field, error) {
	// The json package vets a struct's tags only when it first meets a value.
	if !decodesItself(t) {
		if err := json.Unmarshal([]byte("{}"), reflect.New(t).Interface()); err != nil {
			return nil, fmt.Errorf("%v does not fit JSON: %w", t, cause(err))
		}
	}
	all := declaredFields(t, nil, false)
	var visible []Field
	for i, field := range all {
		if !hidden(all, i) {
			visible = append(visible, field)
		}
	}
	for _, field := range all {
		if !slices.ContainsFunc(visible, func(winner Field) bool { return winner.Name == field.Name }) {
			return nil, fmt.Errorf("%v embeds two fields named %q, so JSON would have neither: rename one", t, field.Name)
		}
	}
	return visible, nil
}

func declaredFields(t reflect.Type, outer []reflect.Type, behindPointer bool) []Field {
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []Field
	for declared := range t.Fields() {
		tag := declared.Tag.Get("json")
		if tag == "-" || !declared.IsExported() && !declared.Anonymous {
			continue
		}
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		if declared.Anonymous && name == "" || slices.Contains(options, "embed") {
			inner, pointer := declared.Type, declared.Type.Kind() == reflect.Pointer
			if pointer {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				fields = append(fields, declaredFields(inner, append(outer, t), behindPointer || pointer)...)
			} else if inner.Kind() == reflect.Map {
				fields = append(fields, Field{typ: inner.Elem(), depth: len(outer), rest: true})
			}
			continue
		}
		field := Field{
			Name:    name,
			Tag:     declared.Tag,
			typ:     declared.Type,
			omitted: slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
			quoted:  slices.Contains(options, "string"),
			depth:   len(outer),
			tagged:  name != "",
		}
		if !field.tagged {
			field.Name = declared.Name
		}
		field.Optional = field.omitted || behindPointer
		fields = append(fields, field)
	}
	return fields
}

// hidden applies the json package's rule for fields of one name:
// the shallowest wins, then the one named by a tag, and a tie hides them all.
func hidden(fields []Field, index int) bool {
	field := fields[index]
	for i, rival := range fields {
		if i == index || rival.Name != field.Name {
			continue
		}
		if rival.depth < field.depth || rival.depth == field.depth && (rival.tagged || !field.tagged) {
			return true
		}
	}
	return false
}
