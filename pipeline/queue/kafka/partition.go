package kafka

// A partition remembers which of its records are unacknowledged. Kafka itself
// keeps a single offset, which must never pass one of them.
type partition struct {
	id       int32
	position int64          // of the next record that a poll gives, or -1 before the first
	next     int64          // of the first record never seen
	open     map[int64]bool // unacknowledged offsets; false once released
	rewind   bool           // a released record lies before position
}

func newPartition(id int32) *partition {
	return &partition{id: id, position: -1, open: map[int64]bool{}}
}

// take reports whether a polled record is to be delivered. After a rewind, most
// are held or acknowledged already.
func (p *partition) take(offset int64, control bool) bool {
	held, open := p.open[offset]
	wanted := !control && (offset >= p.next || open && !held)
	p.position, p.next = offset+1, max(p.next, offset+1)
	if wanted {
		p.open[offset] = true
	}
	return wanted
}

func (p *partition) release(offset int64) { p.open[offset], p.rewind = false, true }

// floor returns the offset below which everything is acknowledged.
func (p *partition) floor() int64 {
	floor := p.next
	for offset := range p.open {
		floor = min(floor, offset)
	}
	return floor
}

// seek returns the offset to read from again, if a record was released.
func (p *partition) seek() (offset int64, ok bool) {
	if !p.rewind {
		return 0, false
	}
	for offset, held := range p.open {
		if !held {
			p.position = min(p.position, offset)
		}
	}
	p.rewind = false
	return p.position, true
}
