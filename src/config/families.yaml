# How each family of models is told to think or not. The first family whose `match` is found, in any letter case, in
# the name of the model's weights, or else in the model's own name, is used. A configuration's own `families` and
# `servers` have this shape too, and come first. docs/reasoning.md explains the keys.
families:
  # Models that always or never think. They come first, because their names also match the families below.
  - name: none
    match: "qwen-?3.*(instruct|thinking|coder|embed|rerank|-asr|-tts|guard|captioner|aligner)|(^|/)qwen3:(4|30)b$|qwq\
      |deepseek.*(r1|coder|v2|v3($|:|-0324|-[a-z]))|deepseek-(ocr|vl|math|prover|llm|moe)\
      |kimi-?k2($|-|:)|kimi-?k2\\.7-code|magistral|ministral|gpt-5.*(pro|chat)|claude-3([.-]5)?-(haiku|sonnet|opus)"

  # Its template raises an error for `enable_thinking: false`, so off is its lowest effort.
  - name: qwen3.8-2.4t
    match: 'qwen-?3\.8.*2\.4t'
    one_system_message: true
    flip: head
    off: {effort: low}
    tiers: [{effort: medium}]
    on: {effort: xhigh}
  - name: qwen3.8
    match: 'qwen-?3\.8'
    one_system_message: true
    flip: head
    off: {kwargs: {enable_thinking: false}}
    tiers: [{kwargs: {enable_thinking: true}, effort: medium}]
    on: {kwargs: {enable_thinking: true}, effort: xhigh}
  - name: qwen3.5-0.8b
    match: 'qwen-?3\.5[-:_]0\.8b'
    one_system_message: true
    default: off
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}
  - name: qwen3.5
    match: 'qwen-?3\.[5-9]'
    one_system_message: true
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}
  - name: qwen3
    match: 'qwen-?3'
    marks: {off: /no_think, on: /think}
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}
  - name: qwen4
    match: 'qwen-?4'
    one_system_message: true
    flip: head
    off: {kwargs: {enable_thinking: false}}
    tiers: [{kwargs: {enable_thinking: true}, effort: low}]
    on: {kwargs: {enable_thinking: true}, effort: high}

  - name: deepseek-v4
    match: 'deepseek.*v4'
    flip: head
    off: {kwargs: {thinking: false}}
    tiers: [{kwargs: {thinking: true}, effort: low}]
    on: {kwargs: {thinking: true}, effort: high}
  - name: deepseek
    match: 'deepseek'
    default: off
    off: {kwargs: {thinking: false}}
    on: {kwargs: {thinking: true}}

  - name: glm-5.3
    match: 'glm-?5\.3'
    flip: head
    off: {effort: low}
    on: {effort: high}
  - name: glm-5.2
    match: 'glm-?5\.2'
    flip: head
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}, effort: high}
  - name: glm-4.5
    match: 'glm-?4\.[56]'
    marks: {off: /nothink}
    flip: head
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}
  - name: glm
    match: 'glm-?(4\.[7-9]|5)'
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  - name: kimi-k3
    match: 'kimi-?k3'
    flip: head
    off: {kwargs: {thinking: false}}
    tiers: [{kwargs: {thinking: true, thinking_effort: low}}]
    on: {kwargs: {thinking: true, thinking_effort: high}}
  - name: kimi
    match: 'kimi-?k2\.[5-9]'
    off: {kwargs: {thinking: false}}
    on: {kwargs: {thinking: true}}

  # It cannot stop thinking, so off is its lowest effort.
  - name: gpt-oss
    match: 'gpt[-_]?oss'
    flip: head
    off: {effort: low}
    tiers: [{effort: medium}]
    on: {effort: high}

  - name: gemma4
    match: 'gemma-?4'
    flip: head
    default: off
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  - name: nemotron-nano-v2
    match: 'nemotron.*nano.*v2|nemotron.*v1[._]5'
    off: {system: /no_think}
    on: {system: /think}
  - name: llama-nemotron
    match: 'llama.*nemotron.*v1'
    flip: head
    default: off
    off: {system: detailed thinking off}
    on: {system: detailed thinking on}
  - name: nemotron3
    match: 'nemotron-?3'
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  - name: granite3.3
    match: 'granite-?3\.[23]'
    flip: head
    default: off
    plain_prompts_only: true
    off: {kwargs: {thinking: false}}
    on: {kwargs: {thinking: true}}
  - name: granite
    match: 'granite-?4\.[2-9]'
    off: {kwargs: {enable_thinking: false}}
    tiers: [{kwargs: {enable_thinking: true}, effort: low}]
    on: {kwargs: {enable_thinking: true}}

  - name: seed-oss
    match: 'seed-?oss'
    flip: head
    off: {kwargs: {thinking_budget: 0}}
    tiers: [{kwargs: {thinking_budget: 1024}}, {kwargs: {thinking_budget: 4096}}]
    on: {kwargs: {thinking_budget: -1}}

  - name: mistral
    match: 'mistral-(small-4|medium-3[.-]5)'
    flip: head
    default: off
    off: {effort: none}
    on: {effort: high}

  - name: smollm3
    match: 'smollm-?3'
    flip: head
    marks: {off: /no_think, on: /think}
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  # Where the switch lies in these templates is not confirmed, so a change of mode is taken to lose the cache.
  - name: enable-thinking
    match: 'mimo-?v2|intern-?s1|(^|[^a-z])ling-?3|minicpm-?5|laguna'
    flip: head
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  # Hosted models.
  - name: gpt-5.1
    match: '(^|/)gpt-5\.\d'
    flip: head
    default: off
    off: {effort: none}
    tiers: [{effort: medium}]
    on: {effort: high}
  - name: gpt-5
    match: '(^|/)(gpt-5|o[34])($|-)'
    flip: head
    off: {effort: low}
    tiers: [{effort: medium}]
    on: {effort: high}
  - name: claude-effort
    match: 'claude-(fable|mythos|(opus|sonnet)-5[.-]5)'
    flip: head
    off: {effort: low}
    tiers: [{effort: medium}]
    on: {effort: high}
  - name: claude
    match: 'claude-\w+-(4[.-][6-9]|5)'
    restricts_sampling: true
    flip: head
    default: off
    off: {fields: {thinking.type: disabled}}
    on: {fields: {thinking.type: adaptive}}
  - name: claude-budget
    match: 'claude-(\w+-4|3[.-]7)'
    restricts_sampling: true
    flip: head
    default: off
    off: {fields: {thinking.type: disabled}}
    on: {fields: {thinking.type: enabled, thinking.budget_tokens: 1024}}
  - name: gemini-flash
    match: 'gemini-2\.5-flash'
    off: {effort: none}
    tiers: [{effort: medium}]
    on: {effort: high}
  - name: gemini
    match: 'gemini-(2\.5|[3-9])'
    off: {effort: low}
    on: {effort: high}

# `match` is looked for in a model's `owned_by`, and then in its replica's host name.
servers:
  - name: vllm
    match: '^vllm$'
    budget: thinking_token_budget
    messages_budget: thinking.budget_tokens
  - name: sglang
    match: '^sglang$'
    budget: custom_params.thinking_budget
    messages_budget: none
    messages_kwargs: false
    adapter_with_base: true
  - name: llama.cpp
    match: '^llamacpp$'
    budget: reasoning_budget_tokens
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}
  - name: ollama
    match: '^(library|ollama)$'
    kwargs: false
    off: {effort: none}
    on: {effort: high}
  - name: deepseek
    match: '^api\.deepseek\.com$'
    hosted: true
    off: {fields: {thinking.type: disabled}}
    on: {fields: {thinking.type: enabled}}
  - name: kimi
    match: '^api\.moonshot\.(ai|cn)$'
    hosted: true
    off: {fields: {thinking.type: disabled}}
    on: {fields: {thinking.type: enabled}}
  - {name: openai, match: '^api\.openai\.com$', hosted: true}
  - {name: anthropic, match: '^api\.anthropic\.com$', hosted: true}
  - {name: gemini, match: '^generativelanguage\.googleapis\.com$', hosted: true}
