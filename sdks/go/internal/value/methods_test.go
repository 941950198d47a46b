package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

type (
	// These two get MarshalJSON from their embedded time.
	event struct {
		time.Time
		Name string
	}
	timestamp struct{ time.Time }
	// These two write themselves.
	labelled struct {
		time.Time
		Name string
	}
	boxed[T any] struct {
		time.Time
		Content T
	}

	left  struct{ ID int }
	right struct{ ID int }
	tied  struct {
		left
		right
	}

	// None of these can read what it writes.
	percent  float64
	permille float64
	level    int
	prefixed string
	renamed  struct {
		Count int `json:"count,omitempty"`
	}
	totalled struct{ A, B int }
	opaque   struct{ count int }

	labels struct {
		Name string         `json:"name"`
		Rest map[string]int `json:",embed"`
	}
)

func (l *labelled) MarshalJSON() ([]byte, error) { return json.Marshal(l.Name) }
func (b boxed[T]) MarshalJSON() ([]byte, error)  { return json.Marshal(b.Content) }
func (p percent) MarshalJSON() ([]byte, error)   { return json.Marshal(float64(p) * 100) }
func (p permille) MarshalJSON() ([]byte, error)  { return json.Marshal(float64(p) * 1000) }
func (*permille) UnmarshalJSON([]byte) error     { return errors.New("it is only written") }
func (o opaque) MarshalJSON() ([]byte, error)    { return json.Marshal(map[string]int{"n": o.count}) }
func (l level) MarshalText() ([]byte, error)     { return fmt.Append(nil, "level ", int(l)), nil }
func (p prefixed) MarshalText() ([]byte, error)  { return []byte("id-" + p), nil }
func (r renamed) MarshalJSON() ([]byte, error)   { return json.Marshal(map[string]int{"n": r.Count}) }
func (t totalled) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]int{"A": t.A, "B": t.B, "Sum": t.A + t.B})
}

func TestAValueThatWouldArriveChangedIsRefusedWithItsPlace(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
	}{
		{event{}, "at /0: value.event would lose its field Name"},
		{percent(0.25), "at /0: a handler that takes this type would get another value"},
		{map[prefixed]int{"a": 1}, "another value"},
		{renamed{5}, "another value"},

		{timestamp{}, `["0001-01-01T00:00:00Z"]`},
		{labelled{Name: "a"}, `["a"]`},
		{boxed[int]{Content: 1}, `[1]`},
		{(*time.Time)(nil), `[null]`},
		{map[time.Time]int{time.Unix(0, 5).UTC(): 1}, `[{"1970-01-01T00:00:00.000000005Z":1}]`},
		{(*percent)(nil), `[null]`},
		{permille(0.25), `[250]`}, // which says that it cannot be read
		{opaque{3}, `[{"n":3}]`},  // which has no field to read
		{level(2), `["level 2"]`}, // which a handler would refuse
		{totalled{1, 2}, `[{"A":1,"B":2,"Sum":3}]`},
		{time.Unix(0, 0).In(time.FixedZone("Paris", 561)), `["1970-01-01T00:00:00Z"]`},
		{time.Unix(0, 0).In(time.FixedZone("Paris", 3600)), `["1970-01-01T01:00:00+01:00"]`},
	} {
		text, err := Encode([]any{c.value}, 0)
		if string(text) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%T: got %s, %v, want %s", c.value, text, err, c.want)
		}
	}
}

func TestWhatWouldBeReadWronglyIsRefused(t *testing.T) {
	for want, err := range map[string]error{
		"gets UnmarshalJSON from the embedded Time": refusal[event](`{}`),
		`two fields named "ID"`:                     refusal[tied](`{"ID":1}`),
		"at /size: expected integer, got null":      refusal[labels](`{"name":"a","size":null}`),
		"at /0: this integer would be rounded":      refusal[[]float64](`[9007199254740993]`),
		"at /01: ":                                  refusal[map[int]int](`{"1":1,"01":2}`),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALargeFloatIsReadAsItIsWritten(t *testing.T) {
	want := []float64{math.Pow(2, 60), math.Pow(2, 60), -1e20}
	got, err := Decode[[]float64]([]byte(`[1152921504606846976, 1152921504606847000, -100000000000000000000]`))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if err := refusal[*json.Number](`9007199254740993`); err != nil {
		t.Error(err)
	}
}
