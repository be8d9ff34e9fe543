package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"cloudplug.dev/sdk"
)

// validate holds JSON to the schema of a value's type.
func validate(of any, text string) error {
	schema, err := sdk.SchemaOf(of)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return check(schema, value, "$")
}

func check(schema *sdk.Schema, value any, path string) error {
	fits := false
	switch value := value.(type) {
	case bool:
		fits = schema.Type == "boolean"
	case float64:
		least, noLeast := schema.Minimum.Float64()
		most, noMost := schema.Maximum.Float64()
		fits = schema.Type == "number" || schema.Type == "integer" && value == math.Trunc(value)
		fits = fits && (noLeast != nil || value >= least) && (noMost != nil || value <= most)
	case string:
		matched, _ := regexp.MatchString(schema.Pattern, value)
		fits = schema.Type == "string" && matched && (schema.Enum == nil || slices.Contains(schema.Enum, value))
	case []any:
		if schema.Type == "array" {
			return errors.Join(sdk.Map(value, func(item any) error { return check(schema.Items, item, path+"[]") })...)
		}
	case map[string]any:
		if schema.Type == "object" {
			return checkObject(schema, value, path)
		}
	}
	if fits || schema.Type == "" {
		return nil
	}
	wanted, _ := json.Marshal(schema)
	return fmt.Errorf("%s does not fit %s", path, wanted)
}

func checkObject(schema *sdk.Schema, object map[string]any, path string) (err error) {
	for _, name := range schema.Required {
		if _, ok := object[name]; !ok {
			err = errors.Join(err, fmt.Errorf("%s.%s is required", path, name))
		}
	}
	for name, value := range object {
		property, known := schema.Properties[name]
		if !known {
			property, known = schema.AdditionalProperties.(*sdk.Schema)
		}
		if known {
			err = errors.Join(err, check(property, value, path+"."+name))
		} else {
			err = errors.Join(err, fmt.Errorf("%s.%s is unknown", path, name))
		}
	}
	return err
}
