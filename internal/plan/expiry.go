package plan

func (p *planner) warnExpiring() {}
