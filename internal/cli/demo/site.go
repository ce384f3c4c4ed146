package demo

import "strings"

// site is a config repository together with the sandbox that follows it. Its fields are folders of the demo.
type site struct {
	*stage
	workTree string
	remote   string
	sandbox  string
}

// newSite makes an empty repository, its remote, and a sandbox whose nodes all have the same node.yaml.
func newSite(s *stage, workTree, sandbox string, nodes []string, nodeYAML string) site {
	made := site{stage: s, workTree: workTree, remote: workTree + ".git", sandbox: sandbox}
	for _, node := range nodes {
		s.write(sandbox+"/"+node+"/node.yaml", nodeYAML)
	}
	s.git(".", "init", "--quiet", "--bare", made.remote)
	s.git(made.remote, "symbolic-ref", "HEAD", "refs/heads/main")
	s.git(".", "init", "--quiet", workTree)
	s.git(workTree, "symbolic-ref", "HEAD", "refs/heads/main")
	s.git(workTree, "remote", "add", "origin", s.path(made.remote))
	return made
}

// edit writes a file of the working tree.
func (s site) edit(name, contents string) { s.write(s.workTree+"/"+name, contents) }

func (s site) push(subject string) {
	s.git(s.workTree, "add", "--all")
	s.git(s.workTree, "commit", "--quiet", "--message", subject)
	s.git(s.workTree, "push", "--quiet", s.path(s.remote), "HEAD:refs/heads/main")
	s.say("$ git commit -m %q && git push", subject)
}

// onRemote runs a simmer command that takes --repo.
func (s site) onRemote(command string, args ...string) {
	s.simmer(append([]string{command, "--repo", s.path(s.remote)}, args...)...)
}

func (s site) fleet() string { return "sandbox:" + s.path(s.sandbox) }

// run brings the nodes to the last push.
func (s site) run() {
	s.onRemote("run", "--fleet", s.fleet(), "--cache-dir", s.path("cache"), "--once")
}

// planEdits shows what the edits since the last commit would do.
func (s site) planEdits() { s.simmer("plan", s.path(s.workTree), "--base", "HEAD", "--diff", "always") }

// showRecords shows the plans and the notes that the remote holds.
func (s site) showRecords() {
	plans := s.git(s.remote, "log", "--oneline", "simmer/plans/default")
	s.say("$ git log --oneline simmer/plans/default\n%s", strings.TrimSpace(plans))
	notes := s.git(s.remote, "log", "--oneline", "--notes=simmer/*", "-2")
	s.say("$ git log --oneline --notes='simmer/*' -2\n%s", strings.TrimSpace(notes))
	s.onRemote("status")
}
