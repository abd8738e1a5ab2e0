package desired

import (
	"net/netip"
	"strings"
)

// AddressNote ends the message of ConditionType where the status does not show the balancer's address. Its text is part of the storage format.
type AddressNote string

// The notes.
const (
	CurrentAddress AddressNote = " Address: "
	LastAddress    AddressNote = " Last known address: "
	GoneAddress                = " The balancer is gone." + LastAddress
)

// For returns the note with its address.
func (n AddressNote) For(address netip.Addr) string { return string(n) + address.String() + "." }

func (n AddressNote) ends(text string) bool { return strings.HasSuffix(text, string(n)) }

func notedAddress(message string) (address netip.Addr, gone bool) {
	start := strings.LastIndexByte(message, ' ') + 1
	before := message[:start]
	if !CurrentAddress.ends(before) && !LastAddress.ends(before) {
		return netip.Addr{}, false
	}
	if address, _ = netip.ParseAddr(strings.TrimSuffix(message[start:], ".")); !address.Is4() {
		return netip.Addr{}, false
	}
	return address, GoneAddress.ends(before)
}
