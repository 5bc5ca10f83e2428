package gpu

func (b *backend) Room() int64 {
	room, err := b.queue.Room()
	if err != nil {
		return 0 // CheckRoom says why.
	}
	return room
}
