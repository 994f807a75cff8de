culprit_component(protection USES culprit_api)
