// Package failover tests replicas of the real binary in real time, against a real API server and the simulator: the
// leader is frozen, resumed and killed while Services, endpoints and nodes change and reconciles overlap.
package failover
