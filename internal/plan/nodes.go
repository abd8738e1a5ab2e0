package plan

func (p *planner) resolveNodes() {}
