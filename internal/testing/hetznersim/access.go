package hetznersim

type access int

const (
	readWrite access = iota
	readOnly
)

// AddToken lets one more token read and write.
func (s *Sim) AddToken(token string) { s.grant(token, readWrite) }

// AddReadOnlyToken lets a token read only, whatever it could do before.
func (s *Sim) AddReadOnlyToken(token string) { s.grant(token, readOnly) }

func (s *Sim) grant(token string, granted access) {
	s.lock()
	defer s.unlock()
	s.tokens[token] = granted
}

// RevokeToken makes a token unknown.
func (s *Sim) RevokeToken(token string) {
	s.lock()
	defer s.unlock()
	delete(s.tokens, token)
}

// RotateToken revokes all tokens and puts a read-write one in their place.
func (s *Sim) RotateToken(token string) {
	s.lock()
	defer s.unlock()
	s.tokens = map[string]access{token: readWrite}
}
