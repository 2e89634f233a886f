package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"berth/fingerprint"
	"berth/onboard/option"
	"berth/runtime"
)

const (
	maxTimeout   = 7 * 24 * time.Hour
	maxVariables = 32 << 10 // in one table
)

// Harbor's network modes.
const (
	networkPublic    = "public"
	networkNone      = "no-network"
	networkAllowlist = "allowlist"
)

// configure applies the text of a task.toml, which may be empty.
func (t *Task) configure(text string) error {
	c, unknown, err := decode(text)
	if err != nil {
		return err
	}
	t.Unsupported = c.unsupported()
	t.Caveats = c.caveats()
	if len(unknown) > 0 {
		t.notef("%s has settings that Berth does not know: %.200q", configFile, strings.Join(unknown, ", "))
	}

	var agentErr, verifierErr, solutionErr error
	t.Agent, agentErr = t.phase("agent", c.Agent)
	t.Verifier, verifierErr = t.phase("verifier", c.Verifier.phaseTable)
	t.SolutionEnv, solutionErr = t.variables("solution", c.Solution.Env)
	return cmp.Or(agentErr, verifierErr, solutionErr, t.setEnvironment(c.Environment), t.setNetwork(c))
}

func (t *Task) phase(name string, table phaseTable) (Phase, error) {
	timeout, err := parseTimeout(name+".timeout_sec", table.Timeout)
	if err != nil {
		return Phase{}, err
	}
	env, err := t.variables(name, table.Env)
	return Phase{Timeout: cmp.Or(timeout, DefaultTimeout), Env: env}, err
}

func (t *Task) setEnvironment(table environmentTable) (err error) {
	e := &t.Environment
	e.GPU = table.GPUs > 0
	if table.Image != "" {
		if e.Image, err = runtime.ParseImage(table.Image); err != nil {
			return badValue("environment.docker_image", table.Image, err)
		}
	}
	if table.Workdir != "" {
		if !path.IsAbs(table.Workdir) || strings.ContainsRune(table.Workdir, 0) {
			return badValue("environment.workdir", table.Workdir, errors.New("not an absolute path"))
		}
		e.Workdir = path.Clean(table.Workdir)
	}

	if e.Limits, err = table.limits(); err != nil {
		return err
	}
	e.Env, err = t.variables("environment", table.Env)
	return err
}

// setNetwork can only take the network away: what an agent may reach is for its arm to say.
func (t *Task) setNetwork(c config) error {
	for _, mode := range []string{c.Environment.NetworkMode, c.Agent.NetworkMode, c.Verifier.NetworkMode} {
		if !slices.Contains([]string{"", networkPublic, networkNone, networkAllowlist}, mode) {
			return badValue("network_mode", mode, errors.New("not public, no-network or allowlist"))
		}
	}

	mode := cmp.Or(c.Agent.NetworkMode, c.Environment.NetworkMode)
	if allowed := c.Environment.AllowInternet; mode == "" && allowed != nil && !*allowed {
		mode = networkNone
	}
	t.Environment.Offline = mode == networkNone
	if mode == networkAllowlist {
		t.notef("it lists hosts for the agent, but the arm's rules decide what an agent reaches")
	}
	return nil
}

func (table environmentTable) limits() (limits fingerprint.Limits, err error) {
	if table.CPUs.text != "" {
		if limits.MilliCPUs, err = fingerprint.ParseCPUs(table.CPUs.number()); err != nil {
			return limits, badValue("environment.cpus", table.CPUs.text, err)
		}
	}
	if table.Memory.text != "" {
		if limits.Memory, err = fingerprint.ParseMemory(table.Memory.text); err != nil {
			return limits, badValue("environment.memory", table.Memory.text, err)
		}
	}
	if table.MemoryMB.text == "" {
		return limits, nil
	}

	bytes, err := fingerprint.ParseMemory(table.MemoryMB.number() + "m")
	if err != nil {
		return limits, badValue("environment.memory_mb", table.MemoryMB.text, errors.New("not a number of MiB, from 32 up"))
	}
	if limits.Memory != 0 && limits.Memory != bytes {
		return limits, errors.New("environment.memory and environment.memory_mb differ: keep one")
	}
	limits.Memory = bytes
	return limits, nil
}

// variables never reads this machine's variables, as Harbor does for ${NAME}: a task could name any key.
func (t *Task) variables(table string, values map[string]scalar) (map[string]string, error) {
	if len(values) == 0 {
		return nil, nil
	}

	reference := regexp.MustCompile(`(?s)\A\$\{[^}:]+(:-(.*))?\}\z`)
	env, size := map[string]string{}, 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name].text
		size += len(name) + len(value)
		if size > maxVariables {
			return nil, fmt.Errorf("%s.env is longer than the limit of %d KiB", table, maxVariables>>10)
		}
		if !option.IsVariableName(name) || strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("%s.env: %.100q cannot be a variable", table, name)
		}

		switch match := reference.FindStringSubmatch(value); {
		case runtime.IsOwnVariable(name) && table == "verifier" && strings.HasSuffix(name, "_API_KEY"):
			t.notef("its grader asks for %s, and has a model only with --judge", name)
		case runtime.IsOwnVariable(name):
			t.notef("%s.env.%s is left out, since Berth sets that variable", table, name)
		case match == nil:
			env[name] = value
		case match[1] != "":
			env[name] = match[2]
		default:
			t.notef("%s.env.%s is left out, since a task gets no variable of this machine", table, name)
		}
	}
	return env, nil
}

// parseTimeout returns zero for a deadline that is not set.
func parseTimeout(key string, value scalar) (time.Duration, error) {
	if value.text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseFloat(value.number(), 64)
	if fits := seconds >= 0.001 && seconds <= maxTimeout.Seconds(); err != nil || !fits {
		return 0, badValue(key, value.text, fmt.Errorf("not a number of seconds above 0 and up to %.0f", maxTimeout.Seconds()))
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func badValue(key, value string, err error) error {
	return fmt.Errorf("%s is %.100q: %w", key, value, err)
}
