package sdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"strings"
)

// API is a client for a cloud that speaks JSON. A field is named by its path, such as "error.code".
type API struct {
	// URL is an origin, and Prefix is the start of every path.
	URL, Prefix string
	Codes       Codes
	// Error is the field of an error's body that has a code and a message. If it is empty, the body has them.
	Error string
	// RequestID is a header. By default it is X-Request-Id.
	RequestID string
	// Next is the field of a page that has the next one's token, and Cursor is the query parameter that takes it.
	Next, Cursor string
}

// Request is being built. A step that fails shows when it is sent.
type Request struct {
	api     API
	request HTTPRequest
	err     error
}

// Request starts one. Each part of the path stays one segment, whatever it holds.
func (a API) Request(method string, path ...string) Request {
	r := Request{api: a, request: HTTPRequest{Method: method, Header: Header{}}}
	r.request.URL = strings.TrimRight(a.URL, "/") + a.Prefix
	for _, segment := range path {
		// No encoding keeps these from naming the parent.
		if segment == "" || segment == "." || segment == ".." {
			r.err = Invalid.Errorf("InvalidName", "%q cannot name anything under %s", segment, r.request.URL)
		}
		r.request.URL += "/" + url.PathEscape(segment)
	}
	return r
}

// Get starts a GET.
func (a API) Get(path ...string) Request { return a.Request("GET", path...) }

// Post starts a POST.
func (a API) Post(path ...string) Request { return a.Request("POST", path...) }

// Put starts a PUT.
func (a API) Put(path ...string) Request { return a.Request("PUT", path...) }

// Patch starts a PATCH.
func (a API) Patch(path ...string) Request { return a.Request("PATCH", path...) }

// Delete starts a DELETE.
func (a API) Delete(path ...string) Request { return a.Request("DELETE", path...) }

// Query adds a parameter.
func (r Request) Query(name, value string) Request {
	separator := "?"
	if strings.Contains(r.request.URL, "?") {
		separator = "&"
	}
	r.request.URL += separator + url.Values{name: {value}}.Encode()
	return r
}

// Header sets one.
func (r Request) Header(name, value string) Request {
	r.request.Header = maps.Clone(r.request.Header)
	r.request.Header.Set(name, value)
	return r
}

// JSON sets the body.
func (r Request) JSON(body any) Request {
	var err error
	if r.request.Body, err = json.Marshal(body); err != nil {
		r.err = Invalid.Errorf("InvalidRequest", "the body is not JSON: %v", err)
	}
	return r.Header("Content-Type", "application/json")
}

// Fields is a JSON object that leaves out what is nil.
type Fields map[string]any

// MarshalJSON implements [json.Marshaler].
func (f Fields) MarshalJSON() ([]byte, error) {
	present := map[string]json.RawMessage{}
	for name, value := range f {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		if !isNull(text) {
			present[name] = text
		}
	}
	return json.Marshal(present)
}

// Send fails unless the status is 2xx, and ignores the body.
func (r Request) Send() error {
	_, err := r.send()
	return err
}

// Fetch sends a request, and decodes the answer.
func Fetch[T any](r Request) (T, error) {
	body, err := r.send()
	if err != nil {
		var none T
		return none, err
	}
	return decode[T](body, "")
}

// List gives the items in this field of every page, or fails. A page that lacks the field is not an empty one.
func List[T any](r Request, field string) ([]T, error) {
	return ByToken(func(token string) ([]T, string, error) {
		page := r
		if token != "" {
			page = r.Query(r.api.Cursor, token)
		}
		body, err := page.send()
		if err != nil {
			return nil, "", err
		}
		items, err := decode[[]T](body, field)
		if err != nil || r.api.Next == "" {
			return items, "", err
		}
		next, err := text(body, r.api.Next)
		return items, next, err
	})
}

func (r Request) send() ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	response, err := Send(r.request)
	if err != nil || response.Status/100 == 2 {
		return response.Body, err
	}
	failure := FailureOf(r.api.refusal(response))
	failure.RetryAfter = response.RetryAfter()
	failure.RequestID = response.Header.Get(cmp.Or(r.api.RequestID, "X-Request-Id"))
	return nil, &failure
}

func (a API) refusal(response HTTPResponse) error {
	fault, _ := lookUp(response.Body, a.Error)
	code, _ := text(fault, "code")
	if code == "" {
		return response.Unrecognised()
	}
	message, _ := text(fault, "message")
	return a.Codes.Classify(Fault{code, message}, response.Status)
}

func decode[T any](body []byte, field string) (value T, err error) {
	found, err := lookUp(body, field)
	if err != nil {
		return value, err
	}
	if isNull(found) {
		return value, badResponse(errors.New("it has no " + cmp.Or(field, "value")))
	}
	if err := json.Unmarshal(found, &value); err != nil {
		var none T
		return none, badResponse(err)
	}
	return value, nil
}

// text reads a string or a number. A field that is absent or null is empty.
func text(body []byte, field string) (string, error) {
	found, err := lookUp(body, field)
	if err != nil || isNull(found) {
		return "", err
	}
	var number json.Number
	if json.Unmarshal(found, &number) == nil {
		return number.String(), nil
	}
	return decode[string](found, "")
}

func lookUp(body []byte, field string) ([]byte, error) {
	for name := range strings.SplitSeq(field, ".") {
		if name == "" || isNull(body) {
			break
		}
		var object map[string]json.RawMessage
		if err := json.Unmarshal(body, &object); err != nil {
			return nil, badResponse(err)
		}
		body = object[name]
	}
	return body, nil
}

func isNull(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || string(text) == "null"
}

// badResponse does not quote the body, which may hold user data.
func badResponse(cause error) error {
	return Transient.Errorf("BadResponse", "the answer is not the JSON expected: %v", cause)
}
