AllCops:
  TargetRubyVersion: 2.7
  NewCops: disable
  SuggestExtensions: false

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

Style/Documentation:
  Exclude: ["/**/gauntlet/**/*"]

Metrics/AbcSize:
  Max: 45

Metrics/BlockLength:
  AllowedMethods: [describe]

Metrics/ClassLength:
  Max: 120

Metrics/CyclomaticComplexity:
  Max: 14

Metrics/MethodLength:
  Max: 15

Metrics/ModuleLength:
  Max: 120

Metrics/PerceivedComplexity:
  Max: 14
