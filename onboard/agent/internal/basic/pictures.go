package basic

import (
	"encoding/base64"
	"net/http"
	"os"
	"slices"

	"berth/onboard/attachment"
	"berth/onboard/inference/translate"
)

// The limits on the pictures in one request. Anthropic takes 5 MB of base64 for one, which is the least of the APIs.
const (
	maxPicture      = 3_750_000
	maxPictureBytes = 12 << 20
	maxPictures     = 10
)

// showPictures adds to each prompt the attached pictures that it names, the latest first. Pictures are read anew for
// each turn, so the conversation's file holds only their paths.
func (w *window) showPictures(home string) {
	count, room := 0, maxPictureBytes
	for _, messages := range slices.Backward(append(slices.Clone(w.earlier), w.current)) {
		if len(messages) == 0 {
			continue
		}
		prompt := &messages[0]
		for _, path := range attachment.Named(home, (&translate.Answer{Parts: prompt.Parts}).Text()) {
			picture, ok := readPicture(path)
			if !ok {
				continue
			}
			count, room = count+1, room-len(picture.Data)
			if count > maxPictures || room < 0 {
				return
			}
			prompt.Parts = append(prompt.Parts, translate.Part{Kind: translate.Image, Media: picture})
		}
	}
}

// readPicture goes by a file's content, since the APIs refuse a picture whose type is stated wrongly.
func readPicture(path string) (picture translate.Media, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxPicture {
		return picture, false
	}
	data, err := os.ReadFile(path)
	kind := http.DetectContentType(data)
	if err != nil || !slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, kind) {
		return picture, false
	}
	return translate.Media{Type: kind, Data: base64.StdEncoding.EncodeToString(data)}, true
}

// forgetPictures puts a note in the place of each picture, and reports whether there was any.
func (w *window) forgetPictures() (found bool) {
	for _, messages := range append(slices.Clone(w.earlier), w.current) {
		for _, message := range messages {
			for i, part := range message.Parts {
				if part.Kind == translate.Image {
					message.Parts[i] = translate.Part{Kind: translate.Text, Text: "[The picture could not be shown.]"}
					found = true
				}
			}
		}
	}
	return found
}
