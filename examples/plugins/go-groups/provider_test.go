package provider

import (
	"testing"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/fake"
)

const config = `{"endpoint": "https://mini.example"}`

func TestATemplateHasTheGroupsLabelsAndZone(t *testing.T) {
	host := fake.New[Provider](t, config)
	host.Answer("GET /v1/types", 200, `{"types": [{"name": "small", "cpus": 2, "memoryMib": 8192}]}`)
	host.Answer("GET /v1/groups/grp-1", 200, `{"id": "grp-1", "type": "small", "zone": "north", "nodeLabels": {"role": "web"}}`)
	workers, err := host.GetGroup("grp-1")
	if err != nil {
		t.Fatal(err)
	}
	shape, err := host.Template(workers)
	if err != nil || shape.Capacity.CPUs != 2 || shape.Labels["role"] != "web" || shape.Labels[sdk.ZoneLabel] != "north" {
		t.Fatalf("got %+v, %v", shape, err)
	}
}

func TestAResizeFromAStaleSizeIsAConflict(t *testing.T) {
	host := fake.New[Provider](t, config)
	host.Answer("PATCH /v1/groups/grp-1", 409, `{"error": {"code": "conflict", "message": "The size is 5."}}`)
	if _, err := host.Resize(sdk.Group{ID: "grp-1", TargetSize: 2}, 3); sdk.FailureOf(err).Kind != sdk.Conflict {
		t.Fatalf("got %v", err)
	}
	if body := string(host.Requests[0].Body); body != `{"expectedSize":2,"size":3}` {
		t.Fatalf("sent %s", body)
	}
}
