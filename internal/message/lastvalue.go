package message

import "github.com/towline-mq/towline/internal/filter"

// AppendLastValueKey appends the value that a name has for a selector, and reports whether there is one.
// The number 7 and the string "7" are one key, since some protocols have only strings.
func (v *View) AppendLastValueKey(buffer []byte, name *filter.Name) ([]byte, bool) {
	value := v.Lookup(name)
	buffer, spelled := value.AppendText(buffer)
	if spelled || value.IsNull() {
		return buffer, spelled
	}
	// No text has this byte, so a binary or a uuid equals none.
	const notUTF8 = 0xff
	item := v.property(name.Text)
	return append(append(buffer, notUTF8, byte(item.Kind)), item.Data...), len(item.Data) > 0
}
