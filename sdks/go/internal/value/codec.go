package value

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"
)

var marshalers = json.JoinMarshalers(
	json.MarshalFunc(func(number stdjson.Number) ([]byte, error) { return stdjson.Marshal(number) }),
	json.MarshalToFunc(encodeTime),
)

// Version 2 of encoding/json sends a nil slice as [], matches names exactly and says where it failed.
var options = json.JoinOptions(
	json.Deterministic(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
	json.WithMarshalers(marshalers),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(decodeUntypedInteger),
		json.UnmarshalFunc(func(text []byte, number *stdjson.Number) error {
			return stdjson.Unmarshal(text, number)
		}),
	)),
)

// Encode returns a value's JSON text, if it has at most limit bytes. Zero sets no limit.
// The caller's own marshalers come before a type's methods.
func Encode(value any, limit uint64, own ...*json.Marshalers) ([]byte, error) {
	all := json.JoinMarshalers(marshalers, methodGuards, json.JoinMarshalers(own...))
	text, err := json.Marshal(value, options, json.WithMarshalers(all))
	if err != nil {
		return nil, explain(err, "")
	}
	if limit > 0 && uint64(len(text)) > limit {
		return nil, fmt.Errorf("%d bytes exceed the limit of %d bytes for a value", len(text), limit)
	}
	return text, nil
}

// Decode reads a JSON text strictly.
func Decode[T any](text []byte) (T, error) {
	var result T
	schema, err := SchemaOf(reflect.TypeFor[T](), Incoming)
	if err != nil {
		return result, err
	}
	err = decode(text, schema, &result)
	return result, err
}

func decode(text []byte, schema *jsonschema.Schema, target any) error {
	if err := check(text, schema); err != nil {
		return err
	}
	return explain(json.Unmarshal(text, target, options), "")
}

// Decode reads a JSON text strictly into this field of the struct that record points to.
// The schema is the one from [Field.Schema].
func (f Field) Decode(text []byte, schema *jsonschema.Schema, record any) error {
	if err := check(text, schema); err != nil {
		return err
	}
	name, err := jsontext.AppendQuote(nil, f.Name)
	if err != nil {
		return err
	}
	// Going through an object leaves tag options and embedded pointers to the json package.
	object := slices.Concat([]byte("{"), name, []byte(":"), text, []byte("}"))
	return explain(json.Unmarshal(object, record, options), jsontext.Pointer("").AppendToken(f.Name))
}

// encodeTime sends a time in UTC if its offset has seconds, as old local times do. RFC 3339 would drop them.
// It writes every other time too, which spares so common a type the method guards.
func encodeTime(tokens *jsontext.Encoder, given *time.Time) error {
	instant := *given
	if _, offset := instant.Zone(); offset%60 != 0 {
		instant = instant.UTC()
	}
	text, err := instant.AppendText(append(tokens.AvailableBuffer(), '"'))
	if err != nil {
		return err
	}
	return tokens.WriteValue(append(text, '"'))
}

// decodeUntypedInteger keeps an integer in an `any` from being rounded to a float64.
func decodeUntypedInteger(tokens *jsontext.Decoder, target *any) error {
	if tokens.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := tokens.ReadValue()
	if err != nil {
		return err
	}
	if typeOf(text) != "integer" {
		*target, err = strconv.ParseFloat(string(text), 64)
	} else if small, tooBig := strconv.ParseInt(string(text), 10, 64); tooBig == nil {
		*target = small
	} else {
		*target, _ = new(big.Int).SetString(string(text), 10)
	}
	return err
}

// explain rewords an error of the json package, whose own wording varies on purpose.
// The place is given relative to root.
func explain(err error, root jsontext.Pointer) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		place := jsontext.Pointer(strings.TrimPrefix(string(semantic.JSONPointer), string(root)))
		if semantic.Err == nil {
			return at(place, fmt.Errorf("JSON cannot hold a %v", semantic.GoType))
		}
		return at(place, fmt.Errorf("%w (%v)", cause(semantic.Err), semantic.GoType))
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return at(syntactic.JSONPointer, fmt.Errorf("not JSON: %w", syntactic.Err))
	}
	if errors.Is(err, io.EOF) {
		return errors.New("not JSON: the text is empty")
	}
	return err
}

func cause(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		return semantic.Err
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntactic.Err
	}
	return err
}

func at(place jsontext.Pointer, err error) error {
	if place == "" {
		return err
	}
	const longest = 200 // a cycle is noticed only a thousand levels down
	if len(place) > longest {
		place = place[:longest] + "..."
	}
	return fmt.Errorf("at %s: %w", place, err)
}
