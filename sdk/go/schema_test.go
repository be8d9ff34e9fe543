package sdk_test

import (
	"encoding/json"
	"strings"
	"testing"

	"cloudplug.dev/sdk"
)

func TestASchemaFollowsTheFieldsAndTags(t *testing.T) {
	type common struct {
		Region string `json:"region" description:"Where" enum:"a,b"`
	}
	schema, err := sdk.SchemaOf(struct {
		common
		Pools   []string         `json:"pools,omitempty" pattern:"^p"`
		Sizes   map[string]*uint `json:"sizes,omitzero"`
		Skipped func()           `json:"-"`
	}{})
	text, _ := json.Marshal(schema)
	wanted := `{"type":"object","properties":{"pools":{"type":"array","items":{"type":"string","pattern":"^p"}},` +
		`"region":{"type":"string","description":"Where","enum":["a","b"]},` +
		`"sizes":{"type":"object","additionalProperties":{"type":"integer","minimum":0}}},` +
		`"required":["region"],"additionalProperties":false}`
	if err != nil || string(text) != wanted {
		t.Fatalf("got %s, %v", text, err)
	}
}

func TestATypeWithNoSchemaIsNamed(t *testing.T) {
	type tree struct{ Children []tree }
	for field, value := range map[string]any{"Children": tree{}, "Events": struct{ Events chan int }{}} {
		if _, err := sdk.SchemaOf(value); err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s gave %v", field, err)
		}
	}
}
