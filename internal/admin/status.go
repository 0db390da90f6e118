package admin

import (
	"net/http"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
)

type brokerStatus struct {
	Name string `json:"name"`
	// Refusing is why sends are refused now.
	Refusing        string `json:"refusing,omitempty"`
	DiskBytes       int64  `json:"disk_bytes"`
	LiveBytes       int64  `json:"live_bytes"`
	IndexBytes      int64  `json:"index_bytes"`
	IndexLimit      int64  `json:"index_limit"`
	DeletedMessages uint64 `json:"deleted_messages"`
}

func (s *Server) status(running *core.Core, _ *http.Request) (any, error) {
	var totals engine.Totals
	running.Do(func(e *engine.Engine) { totals = e.Totals() })
	usage := running.Usage()
	status := brokerStatus{
		Name: s.name, DiskBytes: usage.DiskBytes, LiveBytes: usage.LiveBytes,
		IndexBytes: totals.Memory, IndexLimit: totals.MemoryLimit, DeletedMessages: totals.DeletedMessages,
	}
	if totals.Refusal != nil {
		status.Refusing = totals.Refusal.Error()
	}
	return status, nil
}
