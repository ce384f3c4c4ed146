package machine

// HasSavedFiles reports whether the state directory of the machine at root holds files that a change has
// replaced or removed. There may be no other copy of them.
func HasSavedFiles(root string) (bool, error) {
	s, err := New(Options{Root: root}).openStore()
	if err != nil {
		return false, err
	}
	for _, dir := range []string{originalsDir, archiveDir, salvageDir} {
		names, err := s.fs.List(s.path(dir))
		if err != nil || len(names) > 0 {
			return len(names) > 0, err
		}
	}
	return false, nil
}
