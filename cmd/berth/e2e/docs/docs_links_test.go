package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/cmd/berth/e2e/internal/harness"
	"berth/onboard/testbed"
)

var (
	docLink        = regexp.MustCompile(`\]\(([^):\s]+)\)`) // An address on the web has a colon.
	docHeading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	docPunctuation = regexp.MustCompile(`[^\w -]`)
)

// docAnchors returns the names that GitHub gives a page's headings.
func docAnchors(page string) (anchors []string) {
	for _, heading := range docHeading.FindAllStringSubmatch(page, -1) {
		words := docPunctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsToAFileAndItsHeading(t *testing.T) {
	for _, page := range docPages(t) {
		for _, link := range docLink.FindAllStringSubmatch(harness.ContentOf(t, page), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}

			_, err := os.Stat(target)
			if assert.NoError(t, err, "a link in %s", page) && anchor != "" {
				assert.Contains(t, docAnchors(harness.ContentOf(t, target)), anchor, "%s links to %s", page, link[1])
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := harness.ContentOf(t, testbed.Root()+"/README.md")
	for _, page := range docPages(t) {
		if name := filepath.Base(page); name != "README.md" {
			assert.Contains(t, readme, "(docs/"+name+")")
		}
	}
}

// docPages returns the paths of the manual's pages and of the README.
func docPages(t *testing.T) []string {
	pages, err := filepath.Glob(testbed.Root() + "/docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	return append(pages, testbed.Root()+"/README.md")
}
