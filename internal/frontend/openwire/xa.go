package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

func (all *transactions) takeXA(info *openwire.TransactionInfo) {
	all.conn.answer(info.Header, broker.Refuse(broker.NotImplemented, "XA is not supported"))
}
