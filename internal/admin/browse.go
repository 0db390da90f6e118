package admin

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
)

const (
	defaultMessagePage = 50
	// A page ends early once it has searched this long, or has this much of headers.
	maxSearchTime = time.Second
	maxPageHeads  = 1 << 20

	shortPreview = 1 << 10
	longPreview  = 64 << 10
)

func browseMessages(c *call) (api.Page[api.Message], error) {
	return c.browse(func() (walk, error) {
		status, err := c.operator.Status(broker.Queue, c.name)
		return walk{queue: c.name, through: status.Queue.Last}, err
	})
}

// browse returns a page of a walk, which it asks for once the parameters are known to be good.
func (c *call) browse(begin func() (walk, error)) (api.Page[api.Message], error) {
	page := api.Page[api.Message]{Items: []api.Message{}}
	asked, err := c.paging(defaultMessagePage)
	if err != nil {
		return page, err
	}
	after, is := positionOf(asked.after)
	if !is && asked.after != "" {
		return page, invalid("after must be a message's position, and is %.50q", asked.after)
	}
	selector, err := c.compile(c.query.Get("filter"))
	if err != nil {
		return page, err
	}
	pass, err := begin()
	if err != nil {
		return page, err
	}
	deadline, heads, previous := time.Now().Add(maxSearchTime), 0, uint64(0)
	pass.from = after + 1
	pass.each = func(each *stored) error {
		if len(page.Items) == asked.limit || heads > maxPageHeads || (previous != 0 && time.Now().After(deadline)) {
			page.Next = idText(previous)
			return errEnough
		}
		previous = each.Position
		if each.matches(selector) {
			page.Items = append(page.Items, describeMessage(each, shortPreview))
			heads += each.view.BodyOffset()
		}
		return nil
	}
	err = c.walk(pass)
	return page, err
}

func showMessage(c *call) (described api.Message, err error) {
	err = c.withMessage(c.name, c.request.PathValue("id"), func(found *stored) error {
		described = describeMessage(found, longPreview)
		return nil
	})
	return described, err
}

func describeMessage(each *stored, previewSize int) api.Message {
	described := api.Message{
		ID: idText(each.Position), State: each.State, Size: each.Size, Arrived: timeOf(each.Arrived), Expires: timeOf(each.Expires),
		Priority: int(each.Priority), Persistent: each.Durable, Deliveries: each.Attempts.Deliveries, Failures: each.Attempts.Failures,
		Properties: []api.Property{}, Body: api.Body{Kind: noBody},
	}
	if each.Place != nil {
		described.Place = &api.Place{Partition: each.Place.Partition, Offset: each.Place.Offset}
	}
	if each.State == "delayed" {
		described.Due = timeOf(each.Attempts.Due)
	}
	if each.IsDeadLetter() {
		origin := each.Origin
		described.Origin = &api.Origin{
			Address: origin.Address, Queue: origin.Queue, Reason: origin.Reason.String(), Time: timeOf(origin.Time),
			Condition: origin.Rejection.Condition, Description: origin.Rejection.Description, Detail: origin.Detail, Path: origin.Path,
		}
	}
	err := each.load()
	if err == nil {
		describeHead(&described, each)
		described.Body, err = preview(each, previewSize)
	}
	if err != nil {
		described.Damage = err.Error()
	}
	return described
}

func describeHead(described *api.Message, each *stored) {
	header := func(name string) string { return each.view.Lookup(filter.NewName(name)).Text() }
	group, _ := each.view.GroupID()
	ordering, _ := each.view.OrderingGroup()
	if len(each.Ordering) > 0 {
		ordering = each.Ordering
	}
	described.Priority = int(each.view.Priority())
	if each.Place != nil {
		// A log keeps only a message's place.
		described.Expires = timeOf(each.view.Expiry(each.Arrived))
	}
	described.Headers = api.Headers{
		MessageID: header("JMSMessageID"), CorrelationID: header("JMSCorrelationID"), ReplyTo: header("JMSReplyTo"), Subject: header("JMSType"),
		Group: string(group), OrderingGroup: string(ordering),
	}
	head, rest := each.view.AppendHead(nil, each.overlay.Changes)
	head = append(head, rest[:max(len(rest)-(len(each.wire)-each.view.BodyOffset()), 0)]...)
	for sections := amqp.NewCursor(head); sections.More() && sections.Err() == nil; {
		switch descriptor := sections.Descriptor(); {
		case descriptor == amqp.DescriptorProperties && sections.Kind() == amqp.KindList:
			describeFields(described, sections.List())
		case descriptor == amqp.DescriptorApplicationProperties && sections.Kind() == amqp.KindMap:
			for pairs := sections.Map(); pairs.More() && pairs.Err() == nil; {
				described.Properties = append(described.Properties, describeProperty(&pairs))
			}
		default:
			sections.Skip()
		}
	}
}

// The places of fields in a message's properties section.
const (
	contentTypeField   = 6
	creationField      = 9
	groupSequenceField = 11
)

func describeFields(described *api.Message, fields amqp.Cursor) {
	for index := 0; index <= groupSequenceField && fields.More(); index++ {
		field := fields.Next()
		switch index {
		case contentTypeField:
			described.ContentType = string(field.Data)
		case creationField:
			described.Timestamp = timeOf(field.Int64())
		case groupSequenceField:
			described.GroupSequence = int32(field.Uint64())
		}
	}
}

func describeProperty(pairs *amqp.Cursor) api.Property {
	property := api.Property{Name: string(pairs.Next().Data), Type: pairs.Kind().String()}
	if pairs.Kind() == amqp.KindBool {
		property.Type = "bool"
	}
	value, _, err := amqp.Decode(pairs.Raw())
	if text, is := value.(string); is {
		property.Value = text
	} else if symbol, is := value.(amqp.Symbol); is {
		property.Value = string(symbol)
	} else if err != nil {
		property.Value = "(" + err.Error() + ")"
	} else {
		property.Value = valueText(value)
	}
	return property
}

// valueText writes a decoded value for people, with strings in quotes.
func valueText(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case string, amqp.Symbol:
		return fmt.Sprintf("%q", value)
	case amqp.Char:
		return strconv.QuoteRune(rune(value))
	case []byte:
		return "0x" + hex.EncodeToString(value)
	case amqp.UUID:
		return fmt.Sprintf("%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:])
	case amqp.Timestamp:
		return amqp.Timestamp(min(int64(value), message.MaxTime)).Time().Format(time.RFC3339Nano)
	case amqp.Described:
		return valueText(value.Value)
	case amqp.Array:
		return valueText(value.Items)
	case []any:
		for _, each := range value {
			parts = append(parts, valueText(each))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case amqp.Map:
		for _, each := range value {
			parts = append(parts, valueText(each.Key)+": "+valueText(each.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}

func testFilter(c *call, test *api.FilterTest) (result api.FilterResult, err error) {
	switch {
	case (test.Queue == "") != (test.Message == ""):
		return result, invalid("queue and message must be given together")
	case test.Queue != "" && len(test.Properties) > 0:
		return result, invalid("give properties or a stored message, not both")
	case test.Queue != "":
		if err := c.need(auth.Browse, test.Queue); err != nil {
			return result, err
		}
		if test.Dialect == "" {
			test.Dialect = c.dialectAt(test.Queue)
		}
	}
	if _, err := filter.Compile("TRUE", test.Dialect); err != nil {
		return result, invalid("%.200v", err)
	}
	selector, err := filter.Compile(test.Filter, test.Dialect)
	if err != nil {
		return result, err
	}
	if test.Queue == "" {
		source, err := sourceOf(test.Properties)
		return explainFilter(selector, source), err
	}
	err = c.withMessage(test.Queue, test.Message, func(found *stored) error {
		if err := found.load(); err != nil {
			return fail(http.StatusInternalServerError, "%v", err)
		}
		result = explainFilter(selector, &found.overlay)
		return nil
	})
	return result, err
}

func sourceOf(properties []api.Property) (filter.Properties, error) {
	values, err := parseProperties(properties)
	source := filter.Properties{}
	for _, each := range values {
		source[each.Name] = filter.ValueOf(each.Value)
	}
	return source, err
}

func explainFilter(selector *filter.Filter, source filter.Source) api.FilterResult {
	result := api.FilterResult{Result: selector.Evaluate(source).String(), Steps: []api.FilterStep{}}
	for _, step := range selector.Explain(source) {
		result.Steps = append(result.Steps, api.FilterStep{
			Depth: step.Depth, Text: step.Text, Truth: step.Truth.String(), Reason: step.Reason, Skipped: step.Skipped,
		})
	}
	return result
}
