package sdk

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const maxSchemaDepth = 16

// Schema is the part of JSON Schema that describes a Go type.
type Schema struct {
	Type        string             `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     json.Number        `json:"minimum,omitempty"`
	Maximum     json.Number        `json:"maximum,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// AdditionalProperties is false for a struct, and a *Schema for a map.
	AdditionalProperties any `json:"additionalProperties,omitempty"`
}

// SchemaOf describes the JSON that decodes into the value's type, which may be nested 16 deep.
//
// A field is required unless its json tag has omitempty or omitzero. The tags description, pattern,
// minimum, maximum and enum (with commas between the choices) become the keywords of those names.
func SchemaOf(value any) (*Schema, error) {
	return schemaOf(reflect.TypeOf(value), 0)
}

func schemaOf(t reflect.Type, depth int) (*Schema, error) {
	if t == nil || depth > maxSchemaDepth {
		return nil, fmt.Errorf("%v is nil, recursive or nested over %d deep", t, maxSchemaDepth)
	}
	switch kind, pointer := t.Kind(), reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &Schema{Type: "string"}, nil
	case kind == reflect.Interface || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &Schema{}, nil
	case kind == reflect.String || kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &Schema{Type: "string"}, nil
	case kind == reflect.Bool:
		return &Schema{Type: "boolean"}, nil
	case kind >= reflect.Int && kind <= reflect.Int64:
		return &Schema{Type: "integer"}, nil
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return &Schema{Type: "integer", Minimum: "0"}, nil
	case kind == reflect.Float32 || kind == reflect.Float64:
		return &Schema{Type: "number"}, nil
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), depth+1)
	case kind == reflect.Slice:
		items, err := schemaOf(t.Elem(), depth+1)
		return &Schema{Type: "array", Items: items}, err
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		values, err := schemaOf(t.Elem(), depth+1)
		return &Schema{Type: "object", AdditionalProperties: values}, err
	case kind == reflect.Struct:
		return structSchema(t, depth)
	}
	return nil, fmt.Errorf("%v has no JSON; unexport the field, or tag it `json:\"-\"`", t)
}

func structSchema(t reflect.Type, depth int) (*Schema, error) {
	object := &Schema{Type: "object", Properties: map[string]*Schema{}, AdditionalProperties: false}
	for i := range t.NumField() {
		field := t.Field(i)
		tag := strings.Split(field.Tag.Get("json"), ",")
		if tag[0] == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		schema, err := schemaOf(field.Type, depth+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Name, err)
		}
		if field.Anonymous && tag[0] == "" && schema.Properties != nil {
			maps.Copy(object.Properties, schema.Properties)
			object.Required = append(object.Required, schema.Required...)
			continue
		}
		schema.annotate(field.Tag)
		name := cmp.Or(tag[0], field.Name)
		object.Properties[name] = schema
		if !slices.Contains(tag[1:], "omitempty") && !slices.Contains(tag[1:], "omitzero") {
			object.Required = append(object.Required, name)
		}
	}
	return object, nil
}

func (s *Schema) annotate(tag reflect.StructTag) {
	s.Description = tag.Get("description")
	// The constraints of a list are those of its items.
	s = cmp.Or(s.Items, s)
	s.Pattern = tag.Get("pattern")
	s.Minimum = cmp.Or(json.Number(tag.Get("minimum")), s.Minimum)
	s.Maximum = json.Number(tag.Get("maximum"))
	if choices := tag.Get("enum"); choices != "" {
		s.Enum = strings.Split(choices, ",")
	}
}
