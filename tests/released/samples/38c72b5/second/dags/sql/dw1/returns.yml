version: 1
table: {name: returns, description: Goods sent back., tags: [gold]}
