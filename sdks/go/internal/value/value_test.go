package value

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"
)

type (
	link struct {
		Next *link `json:"next"`
	}
	nest    []nest
	celsius struct{ degrees int }
	Audit   struct {
		By   string `json:"by"`
		Name int    `json:"name"`
	}
	Extras   struct{ Note string }
	embedder struct {
		Audit
		*Extras
		Name    string `json:"name"`
		Ignored func() `json:"-"`
	}
	sparse struct {
		Limit *int `json:"limit,omitempty"`
		Count int  `json:"count,omitempty"`
	}
	quoted struct {
		ID int64 `json:"id,string"`
	}
)

func (c celsius) MarshalJSON() ([]byte, error) { return json.Marshal(c.degrees) }

func TestSchemasDescribeWhatIsReallySent(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
	}{
		{[]int{}, `{"type":"array","items":{"type":"integer"}}`},
		{&[]bool{}, `{"type":["array","null"],"items":{"type":"boolean"}}`},
		{map[int]bool{}, `{"type":"object","additionalProperties":{"type":"boolean"},"propertyNames":{"pattern":"^-?(0|[1-9][0-9]*)$"}}`},
		{[]byte{}, `{"type":"string","contentEncoding":"base64"}`},
		{time.Time{}, `{"type":"string","format":"date-time"}`},
		{netip.Addr{}, `{"type":"string"}`},
		{new(big.Int), `{"type":["integer","null"]}`},
		{celsius{}, `true`},
		{quoted{}, `{"type":"object","properties":{"id":{"type":"string"}},"title":"quoted","required":["id"]}`},
		{sparse{}, `{"type":"object","properties":{"limit":{"type":"integer"},"count":{"type":"integer"}},"title":"sparse"}`},
		{embedder{}, `{"type":"object","title":"embedder","required":["by","name"],
			"properties":{"by":{"type":"string"},"Note":{"type":"string"},"name":{"type":"string"}}}`},
		{nest{}, `{"type":"array","items":{"$ref":"#/$defs/nest1"},
			"$defs":{"nest1":{"type":"array","items":{"$ref":"#/$defs/nest1"}}}}`},
	} {
		schema, err := SchemaOf(reflect.TypeOf(c.value), Outgoing)
		if err != nil {
			t.Fatalf("%T: %v", c.value, err)
		}
		text, _ := json.Marshal(schema)
		got, _ := Decode[any](text)
		if want, _ := Decode[any]([]byte(c.want)); got == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%T: got %s, want %s", c.value, text, c.want)
		}
	}
}

func refusal[T any](text string) error {
	_, err := Decode[T]([]byte(text))
	return err
}

func TestRefusalsNameTheCauseAndThePlace(t *testing.T) {
	for want, err := range map[string]error{
		`at /1/next: missing field "next"`:           refusal[[]link](`[{"next":null},{"next":{}}]`),
		"at /next/next: expected object, got string": refusal[link](`{"next":{"next":"x"}}`),
		"at /a: expected integer, got null":          refusal[map[string]int](`{"a":null}`),
		"at /0: value out of range (int8)":           refusal[[]int8](`[300]`),
		`missing field "by"`:                         refusal[Audit](`{"BY":"x","name":1}`),
		"expected integer, got number":               refusal[int](`1e2`),
		"more text follows":                          refusal[int](`1,"other":2`),
		"the text is empty":                          refusal[any](``),
		"not JSON: unexpected EOF":                   refusal[[]int](`[1,`),
		"duplicate object member":                    refusal[sparse](`{"count":1,"count":2}`),
		"(time.Time)":                                refusal[time.Time](`"yesterday"`),
		`field "C": JSON cannot hold a chan int`:     refusal[struct{ C chan int }](`{}`),
		"has no unit":                                refusal[time.Duration](`1`),
		"which type implements error":                refusal[error](`null`),
		"cannot have a bool as a key":                refusal[map[bool]int](`{}`),
		"only one null":                              refusal[**int](`1`),
		"no exported fields":                         refusal[celsius](`{}`),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFieldThatIsNeverSentAsNullStillAcceptsIt(t *testing.T) {
	if err := refusal[sparse](`{"limit":null}`); err != nil {
		t.Error(err)
	}
}

func TestUntypedNumbersKeepTheirDigits(t *testing.T) {
	huge, _ := new(big.Int).SetString("18446744073709551617", 10)
	got, err := Decode[any]([]byte(`[9007199254740993, 18446744073709551617, {"a": 1.5}]`))
	want := []any{int64(9007199254740993), huge, map[string]any{"a": 1.5}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestEncodingFollowsTheSchema(t *testing.T) {
	number, _ := Decode[json.Number]([]byte("1.50"))
	got, err := Encode([]any{[]int(nil), map[string]int(nil), sparse{}, number, json.RawMessage("[1]"), quoted{7}}, 0)
	if want := `[[],{},{},1.50,[1],{"id":"7"}]`; string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestValuesThatJSONCannotHoldAreRefused(t *testing.T) {
	loop := &link{}
	loop.Next = loop
	for want, value := range map[string]any{
		"at /a/0: ":     map[string][]float64{"a": {math.Inf(1)}},
		"invalid UTF-8": "\xff",
		"cycle":         loop,
		"a func()":      []any{func() {}},
	} {
		if _, err := Encode(value, 0); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("got %.500v, want %q", err, want)
		}
	}
}

func TestWhateverIsEncodedDecodesToTheSameText(t *testing.T) {
	type sample struct {
		Big    int64
		Ratio  *float64
		Bytes  []byte
		Pair   [2]uint64
		ByName map[string][]sparse
		Quoted quoted
	}
	survives := func(original sample) bool {
		text, err := Encode(original, 0)
		decoded, decodeErr := Decode[sample](text)
		again, _ := Encode(decoded, 0)
		return err == nil && decodeErr == nil && decoded.Big == original.Big && string(again) == string(text)
	}
	if err := quick.Check(survives, &quick.Config{MaxCount: 50, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
