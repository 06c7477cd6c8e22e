# @package _global_
# The study of the paper's appendix A.8. Its settings are the defaults in config.yaml.
{}
