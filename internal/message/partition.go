package message

// PartitionAnnotation has the partition that a sender has chosen, as a whole number from 0.
const PartitionAnnotation = "x-opt-partition"

// Partition returns the sender's choice plus one, or 0 if there is none that 15 bits hold.
func (v *View) Partition() uint16 {
	if !v.has(partitionAnnotation) {
		return 0
	}
	chosen, isNumber := wholeNumber(v.item(partitionAnnotation))
	if !isNumber || chosen < 0 || chosen >= 1<<15 {
		return 0
	}
	return uint16(chosen) + 1
}
