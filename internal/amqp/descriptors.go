package amqp

// The numeric descriptors of the standard types, the message sections and the Apache filters.
const (
	DescriptorOpen                      uint64 = 0x10
	DescriptorBegin                     uint64 = 0x11
	DescriptorAttach                    uint64 = 0x12
	DescriptorFlow                      uint64 = 0x13
	DescriptorTransfer                  uint64 = 0x14
	DescriptorDisposition               uint64 = 0x15
	DescriptorDetach                    uint64 = 0x16
	DescriptorEnd                       uint64 = 0x17
	DescriptorClose                     uint64 = 0x18
	DescriptorError                     uint64 = 0x1d
	DescriptorReceived                  uint64 = 0x23
	DescriptorAccepted                  uint64 = 0x24
	DescriptorRejected                  uint64 = 0x25
	DescriptorReleased                  uint64 = 0x26
	DescriptorModified                  uint64 = 0x27
	DescriptorSource                    uint64 = 0x28
	DescriptorTarget                    uint64 = 0x29
	DescriptorDeleteOnClose             uint64 = 0x2b
	DescriptorDeleteOnNoLinks           uint64 = 0x2c
	DescriptorDeleteOnNoMessages        uint64 = 0x2d
	DescriptorDeleteOnNoLinksOrMessages uint64 = 0x2e
	DescriptorCoordinator               uint64 = 0x30
	DescriptorDeclare                   uint64 = 0x31
	DescriptorDischarge                 uint64 = 0x32
	DescriptorDeclared                  uint64 = 0x33
	DescriptorTransactionalState        uint64 = 0x34
	DescriptorSASLMechanisms            uint64 = 0x40
	DescriptorSASLInit                  uint64 = 0x41
	DescriptorSASLChallenge             uint64 = 0x42
	DescriptorSASLResponse              uint64 = 0x43
	DescriptorSASLOutcome               uint64 = 0x44
	DescriptorHeader                    uint64 = 0x70
	DescriptorDeliveryAnnotations       uint64 = 0x71
	DescriptorMessageAnnotations        uint64 = 0x72
	DescriptorProperties                uint64 = 0x73
	DescriptorApplicationProperties     uint64 = 0x74
	DescriptorData                      uint64 = 0x75
	DescriptorSequence                  uint64 = 0x76
	DescriptorValue                     uint64 = 0x77
	DescriptorFooter                    uint64 = 0x78
	DescriptorNoLocalFilter             uint64 = 0x0000468c00000003
	DescriptorSelectorFilter            uint64 = 0x0000468c00000004

	// DescriptorUnknown stands for a descriptor that is neither a number nor a known symbol.
	DescriptorUnknown uint64 = 1<<64 - 1
)

// symbolicDescriptors is never written to.
var symbolicDescriptors = map[string]uint64{
	"amqp:open:list":                           DescriptorOpen,
	"amqp:begin:list":                          DescriptorBegin,
	"amqp:attach:list":                         DescriptorAttach,
	"amqp:flow:list":                           DescriptorFlow,
	"amqp:transfer:list":                       DescriptorTransfer,
	"amqp:disposition:list":                    DescriptorDisposition,
	"amqp:detach:list":                         DescriptorDetach,
	"amqp:end:list":                            DescriptorEnd,
	"amqp:close:list":                          DescriptorClose,
	"amqp:error:list":                          DescriptorError,
	"amqp:received:list":                       DescriptorReceived,
	"amqp:accepted:list":                       DescriptorAccepted,
	"amqp:rejected:list":                       DescriptorRejected,
	"amqp:released:list":                       DescriptorReleased,
	"amqp:modified:list":                       DescriptorModified,
	"amqp:source:list":                         DescriptorSource,
	"amqp:target:list":                         DescriptorTarget,
	"amqp:delete-on-close:list":                DescriptorDeleteOnClose,
	"amqp:delete-on-no-links:list":             DescriptorDeleteOnNoLinks,
	"amqp:delete-on-no-messages:list":          DescriptorDeleteOnNoMessages,
	"amqp:delete-on-no-links-or-messages:list": DescriptorDeleteOnNoLinksOrMessages,
	"amqp:coordinator:list":                    DescriptorCoordinator,
	"amqp:declare:list":                        DescriptorDeclare,
	"amqp:discharge:list":                      DescriptorDischarge,
	"amqp:declared:list":                       DescriptorDeclared,
	"amqp:transactional-state:list":            DescriptorTransactionalState,
	"amqp:sasl-mechanisms:list":                DescriptorSASLMechanisms,
	"amqp:sasl-init:list":                      DescriptorSASLInit,
	"amqp:sasl-challenge:list":                 DescriptorSASLChallenge,
	"amqp:sasl-response:list":                  DescriptorSASLResponse,
	"amqp:sasl-outcome:list":                   DescriptorSASLOutcome,
	"amqp:header:list":                         DescriptorHeader,
	"amqp:delivery-annotations:map":            DescriptorDeliveryAnnotations,
	"amqp:message-annotations:map":             DescriptorMessageAnnotations,
	"amqp:properties:list":                     DescriptorProperties,
	"amqp:application-properties:map":          DescriptorApplicationProperties,
	"amqp:data:binary":                         DescriptorData,
	"amqp:amqp-sequence:list":                  DescriptorSequence,
	"amqp:amqp-value:*":                        DescriptorValue,
	"amqp:footer:map":                          DescriptorFooter,
	"apache.org:no-local-filter:list":          DescriptorNoLocalFilter,
	"apache.org:selector-filter:string":        DescriptorSelectorFilter,
}

func descriptorCode(symbol []byte) uint64 {
	if code, ok := symbolicDescriptors[string(symbol)]; ok {
		return code
	}
	return DescriptorUnknown
}
