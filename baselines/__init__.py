"""The methods that compbench runs itself.

Images pass through `encoders` into `features`, and `probing` trains `readouts` on them for each fold and seed.
`controls` use no encoder, `vlm` asks vision-language models, and `companions` are studies from related papers.
"""
