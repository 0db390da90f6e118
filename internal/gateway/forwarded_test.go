package gateway

import "testing"

func TestAFailureToStoreAForwardedMessageMayPass(t *testing.T) {
	if !forwardedFault(errStoring(errTakenOver)).Passing() {
		t.Error("a failure to store is taken for the message's own fault")
	}
}
