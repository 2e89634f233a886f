package tui

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConfirmAgreesOnlyToAWholeLineOfYes(t *testing.T) {
	for answer, want := range map[string]bool{
		"y\n": true, "YES\n": true, " y \r\n": true,
		"n\n": false, "\n": false, "": false, "y": false, "yes, but no\n": false, "n\ny\n": false,
		"y" + strings.Repeat(" ", 2000) + "no\n": false,
	} {
		agreed, err := Confirm(t.Context(), strings.NewReader(answer), io.Discard, "Sure?")
		require.NoError(t, err)
		require.Equal(t, want, agreed, "%.20q", answer)
	}
}

func TestConfirmEndsItsLineAtTheEndOfInput(t *testing.T) {
	var out strings.Builder
	_, err := Confirm(t.Context(), strings.NewReader(""), &out, "Sure\x1b[2J?")
	require.NoError(t, err)
	require.Equal(t, "Sure? [y/N] \n", out.String())
}

func TestConfirmIsNeverAYesOnceItsContextHasEnded(t *testing.T) {
	silent, w := io.Pipe()
	defer w.Close()
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	for _, in := range []io.Reader{silent, strings.NewReader("y\n")} {
		var out strings.Builder
		agreed, err := Confirm(ctx, in, &out, "Sure?")
		require.ErrorIs(t, err, cause)
		require.False(t, agreed)
		require.Equal(t, "Sure? [y/N] \n", out.String())
	}
}
