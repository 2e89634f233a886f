// Package crash marks the instants at which tests kill Berth or fill its disk.
// Without the build tag "crashtest" the marks compile to nothing.
package crash
