package tax

import "testing"

func TestGross(t *testing.T) {
	if got := Gross(100); got != 120 {
		t.Fatalf("got %d", got)
	}
}
