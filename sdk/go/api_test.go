package sdk_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"cloudplug.dev/sdk"
	"cloudplug.dev/sdk/fake"
)

type empty struct{}

var api = sdk.API{
	URL: "https://cloud.example/", Prefix: "/v1", Error: "error", Next: "meta.next", Cursor: "after",
	Codes: sdk.Codes{"gone": {Kind: sdk.NotFound}, "full": {Kind: sdk.Quota, AccountWide: true}},
}

func list(host *fake.Host[empty]) (items []int, err error) {
	err = host.Read(func(*empty) (err error) {
		items, err = sdk.List[int](api.Get("items"), "items")
		return err
	})
	return items, err
}

func TestAnswersAreClassified(t *testing.T) {
	coded := func(code string) string { return `{"error": {"code": ` + code + `, "message": "no"}}` }
	for _, c := range []struct {
		status int
		body   string
		kind   sdk.Kind
		code   string
	}{
		{404, coded(`"gone"`), sdk.NotFound, "gone"},
		{404, coded(`"no_route"`), sdk.Invalid, "no_route"},
		{404, "<html>", sdk.Transient, "Http404"},
		{409, coded(`"full"`), sdk.Quota, "full"},
		{409, coded(`409`), sdk.Conflict, "409"},
		{401, "\xff", sdk.Unauthorized, "Http401"},
		{429, "", sdk.Throttled, "Http429"},
		{408, coded(`"slow"`), sdk.Transient, "slow"},
		{503, coded(`"down"`), sdk.Transient, "down"},
		{200, `{"items": [1`, sdk.Transient, "BadResponse"},
		{200, `{"items": null}`, sdk.Transient, "BadResponse"},
		{200, `{"items": ["one"]}`, sdk.Transient, "BadResponse"},
		{200, `{"items": [], "meta": {"next": {}}}`, sdk.Transient, "BadResponse"},
		{200, `{"items": [1], "meta": {"next": "again"}}`, sdk.Transient, "PagingLoop"},
		{200, "", sdk.Transient, "BadResponse"},
	} {
		host := fake.New[empty](t, "{}")
		host.Answer("/", c.status, c.body)
		items, err := list(host)
		if f := sdk.FailureOf(err); items != nil || f.Kind != c.kind || f.Code != c.code || f.AccountWide != (c.code == "full") {
			t.Errorf("%d %s gave %v, %+v", c.status, c.body, items, f)
		}
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	for header, wanted := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"99999999999999999999999":       time.Hour,
		"Thu, 01 Jan 2026 00:01:00 GMT": time.Minute,
		"Wed, 31 Dec 2025 00:00:00 GMT": 0,
		"-1":                            0,
	} {
		host := fake.New[empty](t, "{}")
		host.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.Header().Set("X-Request-Id", "r1")
			w.WriteHeader(429)
		})
		if _, err := list(host); sdk.FailureOf(err).RetryAfter != wanted || sdk.FailureOf(err).RequestID != "r1" {
			t.Errorf("%s gave %+v", header, sdk.FailureOf(err))
		}
	}
}

func TestAListHasEveryPage(t *testing.T) {
	pages := map[string]string{
		"":    `{"items": [1], "meta": {"next": "a&b"}}`,
		"a&b": `{"items": [], "meta": {"next": 3}}`,
		"3":   `{"items": [2], "meta": {"next": null}}`,
	}
	host := fake.New[empty](t, "{}")
	host.Handle("GET /v1/items", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.FormValue("after")]) })
	if items, err := list(host); err != nil || !slices.Equal(items, []int{1, 2}) {
		t.Fatalf("got %v, %v", items, err)
	}
}

func TestCountedPagesThatChangeFail(t *testing.T) {
	for _, c := range []struct {
		second []string
		total  int
		whole  bool
	}{{[]string{"c"}, 3, true}, {[]string{"b"}, 3, false}, {nil, 3, false}, {nil, 2, false}} {
		items, err := sdk.ByCount(func(id string) string { return id }, func(page, _ int) ([]string, int, error) {
			if page == 1 {
				return []string{"a", "b"}, 3, nil
			}
			return c.second, c.total, nil
		})
		if (err == nil) != c.whole || (len(items) == 3) != c.whole {
			t.Errorf("%+v gave %v, %v", c, items, err)
		}
	}
}

func TestAnEndlessListFails(t *testing.T) {
	_, err := sdk.ByToken(func(token string) ([]int, string, error) { return nil, token + "x", nil })
	if sdk.FailureOf(err).Code != "TooManyPages" {
		t.Fatalf("got %v", err)
	}
}

func TestANameStaysOneSegment(t *testing.T) {
	host := fake.New[empty](t, "{}")
	host.Answer("/", 204, "")
	for _, name := range []string{"", ".", "..", "a?b#c"} {
		err := host.Write(func(*empty) error { return api.Delete("items", name).Send() })
		if (err == nil) != (name == "a?b#c") {
			t.Errorf("%q gave %v", name, err)
		}
	}
	if len(host.Requests) != 1 || host.Requests[0].URL != "https://cloud.example/v1/items/a%3Fb%23c" {
		t.Fatalf("sent %v", host.Requests)
	}
}

func TestAWrappedFailureKeepsItsKind(t *testing.T) {
	wrapped := sdk.FailureOf(fmt.Errorf("pool a: %w", sdk.Quota.Errorf("Full", "no room")))
	if wrapped.Kind != sdk.Quota || wrapped.Message != "pool a: Full: no room" {
		t.Errorf("got %+v", wrapped)
	}
	if plain := sdk.FailureOf(errors.New("odd")); plain.Kind != sdk.Transient {
		t.Errorf("got %+v", plain)
	}
}

func TestALaunchThatMadeAMachineMakesNoOther(t *testing.T) {
	unlisted := func() ([]sdk.Machine, error) { return []sdk.Machine{{ID: "m0", Key: "k0"}}, nil }
	if made, found, _ := (sdk.Launch{Key: "k1", Made: "m1"}).Find(unlisted); !found || made.ID != "m1" {
		t.Errorf("got %+v, %v", made, found)
	}
	if made, found, _ := (sdk.Launch{Key: "k1"}).Find(unlisted); found {
		t.Errorf("got %+v", made)
	}
}
