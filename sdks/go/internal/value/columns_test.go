package value

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAColumnIsNamedByItsTagsOrItsField(t *testing.T) {
	type row struct {
		Extras
		Shop   *string `json:"shop,omitempty"`
		Day    string  `column:"day,date" json:"other"`
		Left   int     `column:"-"`
		Hidden int     `json:"-"`
	}
	columns, err := columnsOf(reflect.TypeFor[row]())
	if want := []column{{"Note", "string", false}, {"shop", "string", true}, {"day", "date", false}}; !slices.Equal(columns, want) {
		t.Errorf("got %v, %v", columns, err)
	}
}

func TestAWrongRowIsRefused(t *testing.T) {
	for want, row := range map[string]reflect.Type{
		"must be a struct": reflect.TypeFor[int](),
		`the column "N" has the type "int"`: reflect.TypeFor[struct {
			N int `column:",int"`
		}](),
	} {
		if _, err := columnsOf(row); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
