package desired

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// AddressNote ends the message of ConditionType where the status does not show the balancer's address. Its text is part of the storage format.
type AddressNote string

// The notes.
const (
	CurrentAddress AddressNote = " Address: "
	LastAddress    AddressNote = " Last known address: "
)

// For returns the note with its address.
func (n AddressNote) For(address netip.Addr) string { return string(n) + address.String() + "." }

func (n AddressNote) ends(text string) bool { return strings.HasSuffix(text, string(n)) }

func notedAddress(message string) netip.Addr {
	start := strings.LastIndexByte(message, ' ') + 1
	if before := message[:start]; !CurrentAddress.ends(before) && !LastAddress.ends(before) {
		return netip.Addr{}
	}
	if address, _ := netip.ParseAddr(strings.TrimSuffix(message[start:], ".")); address.Is4() {
		return address
	}
	return netip.Addr{}
}

const balancerNote = " Balancer ID: "

// UpToDate is the condition of a Service that is ready. It has the balancer's ID already, and so gets no BalancerNote.
func UpToDate(b *balancer.Balancer) notice.Notice {
	return notice.New(notice.BalancerReady, "Balancer %s is up to date.", b)
}

// BalancerNote gives the ID of the Service's balancer in any other message of ConditionType, ahead of an AddressNote.
func BalancerNote(id int64) string { return fmt.Sprintf("%s%d.", balancerNote, id) }

// notedBalancer returns the ID from UpToDate or a BalancerNote, or 0.
func notedBalancer(ready notice.Notice) int64 {
	prefix, suffix := balancerNote, "."
	if ready.Reason == notice.BalancerReady {
		prefix, suffix = " (ID ", ")"
	}
	start := strings.LastIndex(ready.Message, prefix)
	if start < 0 {
		return 0
	}
	digits, _, _ := strings.Cut(ready.Message[start+len(prefix):], suffix)
	id, _ := strconv.ParseInt(digits, 10, 64)
	return id
}
