package demo

import "fmt"

// webConfig takes the tag of the image and the number of workers.
const webConfig = `variant: fcos
version: 1.6.0
storage:
  files:
    - path: /etc/containers/systemd/web.container
      contents:
        inline: |
          [Container]
          Image=registry.example.com/web:%s
          Volume=/etc/web:/etc/web:ro,Z
          [Install]
          WantedBy=multi-user.target
    - path: /etc/web/web.conf
      contents:
        inline: |
          workers = %d
`

const databaseConfig = `variant: fcos
version: 1.6.0
storage:
  files:
    - path: /etc/containers/systemd/db.container
      contents:
        inline: |
          [Container]
          Image=registry.example.com/db:16
          [Install]
          WantedBy=multi-user.target
`

// playContainers changes one of two containers, in a repository that has no policy.
func playContainers(stage *stage) {
	stage.say("== 1. Two containers in git, no policy, and three nodes that are only folders\n")
	s := newSite(stage, "config", "nodes", []string{"n1", "n2", "n3"}, "labels: {}\n")
	setWeb := func(tag string, workers int) { s.edit("web.bu", fmt.Sprintf(webConfig, tag, workers)) }
	setWeb("1.0", 2)
	s.edit("db.bu", databaseConfig)
	s.cat("config/web.bu")
	s.push("Run a web server and a database")
	s.run()

	s.say("\n== 2. A new image restarts that one service, on one node at a time\n")
	setWeb("1.1", 2)
	s.planEdits()
	s.push("Update the web server")
	s.run()

	s.say("\n== 3. So does its config file, because the container mounts it\n")
	setWeb("1.1", 4)
	s.planEdits()
	s.push("Use 4 workers")
	s.run()

	s.say("\n== 4. A branch pauses it, and the commits that pile up share one restart\n")
	s.onRemote("pause", "--reason", "change freeze")
	for _, tag := range []string{"1.2", "1.3"} {
		setWeb(tag, 4)
		s.push("Update the web server to " + tag)
		s.run()
	}
	s.onRemote("resume")
	s.run()
	s.cat("nodes/n1/actions.log")

	s.say("\n== 5. Git holds what was planned, and what came of it\n")
	s.showRecords()
}
