package admin

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
)

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format                string
	Items, AdditionalProperties *schema
	Properties                  map[string]*schema
	Required                    []string
}

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

type payload struct {
	Content map[string]struct{ Schema *schema }
}

type operation struct {
	Parameters  []parameter
	RequestBody payload
	Responses   map[string]payload
}

type document struct {
	OpenAPI    string
	Paths      map[string]map[string]operation
	Components struct {
		Parameters map[string]parameter
		Responses  map[string]payload
		Schemas    map[string]*schema
	}

	t    *testing.T
	used map[string]bool
}

func TestOpenAPIAgreesWithTheRoutesAndTheirTypes(t *testing.T) {
	d := &document{t: t, used: map[string]bool{}}
	if err := json.Unmarshal(openAPI, d); err != nil || d.OpenAPI != "3.1.0" {
		t.Fatalf("version %q, error %v", d.OpenAPI, err)
	}
	served := append(routes(), route{pattern: "GET /healthz"}, route{pattern: "GET /readyz", handler: handler{gives: reflect.TypeFor[api.Readiness]()}})
	for _, each := range served {
		method, address, _ := strings.Cut(strings.ToLower(each.pattern), " ")
		described, found := d.Paths[address][method]
		delete(d.Paths[address], method)
		if !found {
			t.Errorf("%s is not documented", each.pattern)
			continue
		}
		d.compareParameters(each, described.Parameters)
		d.comparePayload(each.pattern+" request", described.RequestBody, each.handler.takes)
		d.comparePayload(each.pattern+" answer", described.Responses["200"], each.handler.gives)
	}
	d.comparePayload("an error", d.Components.Responses["Error"], reflect.TypeFor[api.Error]())
	for address, left := range d.Paths {
		for method := range left {
			t.Errorf("%s %s is documented and not served", method, address)
		}
	}
	for name := range d.Components.Schemas {
		if !d.used[name] {
			t.Errorf("no route uses the schema %s", name)
		}
	}
}

func (d *document) same(what string, documented, actual []string) {
	slices.Sort(documented)
	slices.Sort(actual)
	if !slices.Equal(documented, actual) {
		d.t.Errorf("%s: the document has %v, and the code %v", what, documented, actual)
	}
}

func (d *document) compareParameters(served route, described []parameter) {
	var documented, actual []string
	for _, each := range described {
		if each.Ref != "" {
			each = d.Components.Parameters[path.Base(each.Ref)]
		}
		documented = append(documented, each.In+" "+each.Name)
	}
	for _, name := range served.parameters {
		actual = append(actual, "query "+name)
	}
	for _, match := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(served.pattern, -1) {
		actual = append(actual, "path "+match[1])
	}
	d.same(served.pattern+" parameters", documented, actual)
}

func (d *document) comparePayload(what string, described payload, actual reflect.Type) {
	if documented := described.Content["application/json"].Schema; (documented == nil) != (actual == nil) {
		d.t.Errorf("%s: the document has %v, and the code %v", what, documented, actual)
	} else if actual != nil {
		d.compare(what, documented, actual)
	}
}

func (d *document) compare(what string, documented *schema, actual reflect.Type) {
	if documented != nil && documented.Ref != "" {
		what = path.Base(documented.Ref)
		documented, d.used[what] = d.Components.Schemas[what], true
	}
	if documented == nil {
		d.t.Errorf("%s has no schema", what)
		return
	}
	if actual.Kind() == reflect.Pointer {
		actual = actual.Elem()
	}
	kind := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[actual.Kind()]
	switch {
	case actual == reflect.TypeFor[time.Time]():
		kind = "stringdate-time"
	case actual.Kind() == reflect.Slice:
		d.compare(what, documented.Items, actual.Elem())
	case actual.Kind() == reflect.Map:
		d.compare(what, documented.AdditionalProperties, actual.Elem())
	case actual.Kind() == reflect.Struct:
		d.compareFields(what, documented, actual)
	case kind == "":
		kind = "integer"
	}
	d.same(what+" type", []string{documented.Type + documented.Format}, []string{kind})
}

func (d *document) compareFields(what string, documented *schema, actual reflect.Type) {
	var names, required []string
	for _, field := range jsonFields(actual) {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
		if !optional {
			required = append(required, name)
		}
		d.compare(what+"."+name, documented.Properties[name], field.Type)
	}
	d.same(what+" fields", slices.Collect(maps.Keys(documented.Properties)), names)
	d.same(what+" required fields", documented.Required, required)
}

func jsonFields(object reflect.Type) (fields []reflect.StructField) {
	for field := range object.Fields() {
		if field.Anonymous {
			fields = append(fields, jsonFields(field.Type)...)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

func TestOnlyListedRoutesSkipTheFirstCheckOfPermission(t *testing.T) {
	// These show only what the user may see, or nothing of the broker.
	open := []string{
		"GET /api/v1/openapi.json", "GET /api/v1/user", "GET /api/v1/queues", "GET /api/v1/topics", "GET /api/v1/consumers", "POST /api/v1/filter/test",
		"GET /api/v1/schedules", "DELETE /api/v1/schedules/{id}",
	}
	for _, each := range routes() {
		refusal, _ := each.allow(&call{name: "orders"}).(*failure) //nolint:errorlint // It is never wrapped.
		if refused := refusal != nil && refusal.status == http.StatusForbidden; refused == slices.Contains(open, each.pattern) {
			t.Errorf("%s: a user without rights gets %v", each.pattern, refusal)
		}
	}
}
