package value

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

var columnTypes = []string{
	"boolean", "integer", "float", "decimal", "string", "binary",
	"date", "timestamp", "time", "duration", "list", "struct", "any",
}

// A column is an item of the schema keyword x-columns.
type column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

// columnsOf describes a table by the struct that stands for one of its rows.
func columnsOf(row reflect.Type) ([]column, error) {
	if row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a table's row must be a struct, not a %v", row)
	}
	columns := []column{}
	for _, field := range reflect.VisibleFields(row) {
		name, declared, _ := strings.Cut(field.Tag.Get("column"), ",")
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(name, jsonName, field.Name)
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		t, nullable := field.Type, field.Type.Kind() == reflect.Pointer
		if nullable {
			t = t.Elem()
		}
		own := column{name, cmp.Or(declared, columnType(t)), nullable}
		if !slices.Contains(columnTypes, own.Type) {
			return nil, fmt.Errorf("the column %q has the type %q: use one of %s", own.Name, own.Type, strings.Join(columnTypes, ", "))
		}
		columns = append(columns, own)
	}
	return columns, nil
}

func columnType(t reflect.Type) string {
	zero := reflect.Zero(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return "timestamp"
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "float"
	}
	switch t.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		return "string"
	case reflect.Struct:
		return "struct"
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return "binary"
		}
		return "list"
	}
	return "any"
}
