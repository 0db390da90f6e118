package admin

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/store"
)

// maxHolders bounds the clients, and the destinations, that the status names.
const maxHolders = 5

// memoryUses returns every use of memory, those of 0 bytes included.
func memoryUses(memory *budget.Budget, usage *store.Usage) []api.MemoryUse {
	uses := make([]api.MemoryUse, 0, budget.Kinds+2)
	for kind := range budget.Kinds {
		uses = append(uses, describeUse(kind, memory.Used(kind)))
	}
	return append(uses,
		api.MemoryUse{Kind: "cache", Description: "cached bodies", Bytes: usage.CacheBytes},
		api.MemoryUse{Kind: "volatile", Description: "non-persistent bodies", Bytes: usage.VolatileBytes},
	)
}

func describeUse(kind budget.Kind, bytes int64) api.MemoryUse {
	return api.MemoryUse{Kind: kind.String(), Description: core.DescribeMemory(kind), Bytes: bytes}
}

// largestFirst leaves out the uses of 0 bytes, and sums the others.
func largestFirst(uses []api.MemoryUse) (kept []api.MemoryUse, total int64) {
	kept = slices.DeleteFunc(uses, func(each api.MemoryUse) bool { return each.Bytes <= 0 })
	slices.SortStableFunc(kept, func(a, b api.MemoryUse) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for _, each := range kept {
		total += each.Bytes
	}
	return kept, total
}

// describeMemory leaves the destinations to the caller, which passes over them anyway.
func describeMemory(memory *budget.Budget, usage *store.Usage, connections []gateway.ConnectionStatus) api.Memory {
	described := api.Memory{Limit: memory.Limit, Clients: largestClients(connections)}
	described.Uses, described.Bytes = largestFirst(memoryUses(memory, usage))
	return described
}

func largestClients(connections []gateway.ConnectionStatus) []api.ClientMemory {
	type holder struct {
		*gateway.ConnectionStatus
		bytes int64
	}
	largest := ordered.NewLeast(maxHolders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for index := range connections {
		each := holder{ConnectionStatus: &connections[index]}
		for _, held := range each.Memory {
			each.bytes += max(held, 0)
		}
		if each.bytes > 0 {
			largest.Offer(each)
		}
	}
	clients := []api.ClientMemory{}
	for _, each := range largest.Sorted() {
		client := api.ClientMemory{Connection: strconv.FormatUint(each.ID, 10), Address: each.Address, User: each.User, ClientID: each.ClientID}
		for kind, held := range each.Memory {
			client.Uses = append(client.Uses, describeUse(budget.Kind(kind), held))
		}
		client.Uses, client.Bytes = largestFirst(client.Uses)
		clients = append(clients, client)
	}
	return clients
}

func newLargestDestinations() *ordered.Least[api.DestinationMemory] {
	return ordered.NewLeast(maxHolders, func(a, b api.DestinationMemory) int { return cmp.Compare(b.Bytes, a.Bytes) })
}

func describeHolder(status *core.Status) api.DestinationMemory {
	return api.DestinationMemory{Name: status.Name, Kind: status.Kind.String(), Bytes: status.Memory, Messages: status.Queue.Depth() + status.Retention.Messages}
}
