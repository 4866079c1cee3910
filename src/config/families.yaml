# How each family of models is told to think or not. The first family whose `match` is found in the model's name, in
# any letter case, is used. A configuration's own `families` have this shape too, and come first.
#
#   kwargs: members of chat_template_kwargs
#   effort: the API's own field for the reasoning effort
families:
  # Models that always or never think. They come first, because their names also match the families below.
  - name: none
    match: 'qwen3.*(instruct|thinking|coder|embed|rerank)|qwq|deepseek.*(r1|coder|v2|v3($|-0324|-base))'

  - name: qwen3
    match: 'qwen-?3'
    off: {kwargs: {enable_thinking: false}}
    on: {kwargs: {enable_thinking: true}}

  - name: deepseek
    match: 'deepseek'
    off: {kwargs: {thinking: false}}
    on: {kwargs: {thinking: true}}

  # It cannot stop thinking, so off is its lowest effort.
  - name: gpt-oss
    match: 'gpt[-_]?oss'
    off: {effort: low}
    on: {effort: high}
