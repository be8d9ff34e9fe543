package provider

import (
	"testing"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/fake"
)

const (
	config = `{"endpoint": "https://mini.example"}`
	ours   = `{"id": "srv-1", "status": "active", "tags": {"cloudplug-owner": "testowner", "cloudplug-key": "k1"}}`
)

var launch = sdk.Launch{Key: "k1", Name: "web", Placement: sdk.Placement{InstanceType: "small", Zone: "north"}}

func TestARepeatedCreateBuysNothing(t *testing.T) {
	host := fake.New[Provider](t, config)
	host.Answer("GET /v1/servers", 200, `{"servers": []}`)
	host.Answer("POST /v1/servers", 201, ours)
	if made, _, err := host.CreateMachine(launch); err != nil || made.ProviderID != "mini://srv-1" {
		t.Fatalf("got %+v, %v", made, err)
	}

	host.Answer("GET /v1/servers", 200, `{"servers": [`+ours+`]}`)
	host.Requests = nil
	if made, _, err := host.CreateMachine(launch); err != nil || made.ID != "srv-1" || len(host.Requests) != 1 {
		t.Fatalf("got %+v, %v after %d requests", made, err, len(host.Requests))
	}
}

func TestAStockOutHasTheHostBuyElsewhere(t *testing.T) {
	host := fake.New[Provider](t, config)
	host.Answer("GET /v1/servers", 200, `{"servers": []}`)
	host.Answer("POST /v1/servers", 409, `{"error": {"code": "out_of_stock", "message": "Sold out."}}`)
	if _, _, err := host.CreateMachine(launch); sdk.FailureOf(err).Kind != sdk.InsufficientCapacity {
		t.Fatalf("got %v", err)
	}
}

func TestTheServerOfAnotherIsNotDeleted(t *testing.T) {
	host := fake.New[Provider](t, config)
	host.Answer("/v1/servers/srv-2", 200, `{"id": "srv-2", "tags": {"cloudplug-owner": "another"}}`)
	if _, err := host.DeleteMachine("srv-2"); sdk.FailureOf(err).Code != "NotOwned" || len(host.Requests) != 1 {
		t.Fatalf("got %v after %d requests", err, len(host.Requests))
	}
}
