package slug

import "testing"

func TestOf(t *testing.T) {
	if got := Of("Tea Pot"); got != "tea-pot" {
		t.Fatalf("got %q", got)
	}
}
