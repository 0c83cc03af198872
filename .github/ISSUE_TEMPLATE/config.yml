# Every issue goes through a form, so that nobody misses the warning about keys.
blank_issues_enabled: false
