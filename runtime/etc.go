package runtime

import "fmt"

// Hostname is the same in every sandbox, so that it tells nothing of the host.
const Hostname = "berth"

// Hosts is a sandbox's /etc/hosts.
const Hosts = "127.0.0.1\tlocalhost " + Hostname + "\n::1\tlocalhost\n"

// Passwd is the line of /etc/passwd for the user inside.
func Passwd(uid, gid int) string {
	return fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", User, uid, gid, HomeDir)
}

// Group is the line of /etc/group for the user inside.
func Group(gid int) string { return fmt.Sprintf("%s:x:%d:\n", User, gid) }
