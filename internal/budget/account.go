package budget

import "sync/atomic"

// Account is one client's part of a budget, so that an operator can be told who holds the memory.
type Account struct {
	budget *Budget
	held   [Kinds]atomic.Int64
}

// Open returns an empty account.
func (b *Budget) Open() *Account { return &Account{budget: b} }

// Add charges a change to the account and to its budget.
func (a *Account) Add(kind Kind, change int64) {
	if change != 0 {
		a.held[kind].Add(change)
		a.budget.Add(kind, change)
	}
}

// Attribute adds a change to the account alone, for memory that the budget has been charged with elsewhere.
func (a *Account) Attribute(kind Kind, change int64) { a.held[kind].Add(change) }

// Held returns what the account has of one kind.
func (a *Account) Held(kind Kind) int64 { return a.held[kind].Load() }

// Room is the budget's, with the whole client as the holder.
func (a *Account) Room(kind Kind) int64 { return a.budget.Room(kind, a.Held(kind)) }
