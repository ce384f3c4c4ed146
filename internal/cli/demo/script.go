package demo

// play runs the two stories of the demo, and says how to go on.
func play(s *stage) {
	playContainers(s)
	playOpenShift(s)
	if s.Keep {
		s.say("\nAll of it is in %s. Edit config/, push, and repeat the commands above from there.", s.Dir)
	} else {
		s.say("\nTo keep the repositories and the nodes, run `simmer demo --dir DIR`. " +
			"To start your own, run `simmer init DIR`.")
	}
}
