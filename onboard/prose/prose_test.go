package prose

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAShortListCountsTheRest(t *testing.T) {
	items := []string{"a", "b", "c", "d"}
	assert.Equal(t, "a, b, c and d", ShortList(items, 4))
	assert.Equal(t, "a, b and 2 more", ShortList(items, 2))
	assert.Equal(t, "c", items[2], "the caller's list is left alone")
}

func TestCountsAndDurationsReadAsProse(t *testing.T) {
	assert.Equal(t, "0 files", Count(0, "file"))
	assert.Equal(t, "1 file", Count(1, "file"))
	assert.Equal(t, "1,002,003 files", Count(1_002_003, "file"))
	assert.Equal(t, "999 ms", Millis(999))
	assert.Equal(t, "1m2.5s", Millis(62_480))
}

func TestEscapeKeepsLinesAndTabs(t *testing.T) {
	assert.Equal(t, "a\tb\n"+`\u001b[2J\u000d\u202eé`, Escape("a\tb\n\x1b[2J\r\u202eé"))
}
