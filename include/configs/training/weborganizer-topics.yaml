# The short topic names of WebOrganizer's site, and Dolma 3's names for them.
Adult: adult_content
Art & Design: art_and_design
Crime & Law: crime_and_law
Education & Jobs: education_and_jobs
Entertainment: entertainment
Fashion & Beauty: fashion_and_beauty
Finance & Business: finance_and_business
Food & Dining: food_and_dining
Games: games
Hardware: electronics_and_hardware
Health: health
History: history_and_geography
Home & Hobbies: home_and_hobbies
Industrial: industrial
Literature: literature
Politics: politics
Religion: religion
Science & Tech.: science_math_and_technology
Social Life: social_life
Software: software
Software Dev.: software_development
Sports & Fitness: sports_and_fitness
Transportation: transportation
Travel: travel_and_tourism
